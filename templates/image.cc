#include "templates/image.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/io/disk.h"
#include "base/io/fd_stream.h"
#include "base/io/process.h"
#include "base/log.h"
#include "base/text/utf8.h"

namespace bulkhead {

std::string_view BaseImageScript();
std::string_view DataImageScript();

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

Task<Path> EnsureDataLayer(const Image& base, Path cache,
                           const std::function<void(const std::string&)>& progress) {
  const std::string recipe = Sha256Hex(base.version() + std::string(DataImageScript()));
  const Path folder = cache / "images" / ("data-" + recipe.substr(0, 16));
  const Path layer = folder / "layer.erofs";
  MakeFolder(folder, 0755);
  for (; !Exists(layer); co_await Sleep(200ms)) {
    const std::optional<Fd> lock = TryLock(folder / "lock");
    if (!lock || Exists(layer)) continue;
    progress("building its image; this takes a few minutes, once");
    const TemporaryFolder scratch(folder);
    WriteFile(scratch / "data_image.sh", DataImageScript());
    Pipe said;
    Process builder({.argv = {"bash", scratch / "data_image.sh", base.folder, scratch / "layer"},
                     .environment = CurrentEnvironment(),
                     .fds = {{1, said.writer.get()}, {2, said.writer.get()}}});
    said.writer = Fd();
    FdStream output(std::move(said.reader));
    BufferedReader lines(output);
    std::string last;
    while (const auto line = co_await lines.ReadLine(1_MiB)) {
      if (!line->empty()) progress(last = ToValidUtf8(line->substr(0, 200)));
    }
    // Not a passing failure, or jobs would wait for ever on a host that has no network.
    if (!(co_await builder.Wait()).ok())
      Fail(Code::kConflict, "the image of the template \"data\" could not be built: {}", last);
    Sync(scratch / "layer");
    std::filesystem::rename(scratch / "layer", layer);
  }
  co_return layer;
}

}  // namespace bulkhead
