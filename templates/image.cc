#include "templates/image.h"

#include <fcntl.h>

#include "base/crypto.h"
#include "base/error.h"
#include "base/io/process.h"
#include "base/log.h"

namespace bulkhead {

std::string_view BaseImageScript();

std::string Image::version() const {
  constexpr uint64_t kUuidOffset = 1024 + 48;  // In the EROFS superblock.
  return Format("{}-{}", folder.filename().native(),
                Hex(ReadAt(OpenFile(root(), O_RDONLY).get(), kUuidOffset, 8)));
}

std::optional<Image> FindBaseImage(const Path& cache) {
  Image image{cache / "images" / ("base-" + Sha256Hex(BaseImageScript()).substr(0, 16))};
  if (!Exists(image.folder)) return std::nullopt;
  return image;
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
