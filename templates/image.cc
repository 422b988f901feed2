#include "templates/image.h"

#include <fcntl.h>

#include "base/crypto.h"
#include "base/io/process.h"
#include "base/log.h"

namespace bulkhead {

std::string_view BaseImageScript();

namespace {

// Where cmake/install.cmake puts what the cache would otherwise hold.
Path InstalledFolder() {
  const Path binary = std::filesystem::read_symlink("/proc/self/exe");
  return binary.parent_path().parent_path() / "lib/bulkhead";
}

}  // namespace

std::string ImageVersion(const Path& file) {
  constexpr uint64_t kUuidOffset = 1024 + 48;  // In the EROFS superblock.
  return Format("{}-{}", file.parent_path().filename().native(),
                Hex(ReadAt(OpenFile(file, O_RDONLY).get(), kUuidOffset, 8)));
}

std::optional<Image> FindBaseImage(const Path& cache) {
  const std::string name = "base-" + Sha256Hex(BaseImageScript()).substr(0, 16);
  // The installed one first, so that all hosts with one package have the same image.
  for (const Path& home : {InstalledFolder(), cache}) {
    if (Image image{home / "images" / name}; Exists(image.folder)) return image;
  }
  return std::nullopt;
}

Task<Image> EnsureBaseImage(const Path& cache) {
  if (auto image = FindBaseImage(cache)) co_return *image;
  LogInfo("building the base image; this takes a minute or two, once");
  const TemporaryFolder scratch;
  WriteFile(scratch / "base_image.sh", BaseImageScript());
  Process builder({.argv = {"bash", scratch / "base_image.sh", cache},
                   .environment = CurrentEnvironment(),
                   .fds = {{2, 2}},
                   .interactive = true});
  const ExitStatus status = co_await builder.Wait();
  if (auto image = FindBaseImage(cache)) co_return *image;
  Fail(Code::kInternal,
       "building the base image ended with {}; it needs mmdebstrap, erofs-utils, and root or sudo",
       status.ToString());
}

}  // namespace bulkhead
