#include "templates/layers.h"

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/io/disk.h"
#include "base/io/fd_stream.h"
#include "base/io/process.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "templates/image.h"

namespace bulkhead {

std::string_view BuildLayerScript();

Task<Path> EnsureLayer(LayerRecipe recipe, std::vector<Path> below, Path cache,
                       const std::function<void(const std::string&)>& progress) {
  const std::string& name = recipe.name;
  const std::string digest =
      Sha256Hex(Format("{} {} {}", ImageVersion(below.back()), BuildLayerScript(), recipe.text));
  const Path folder = cache / "images" / Format("{}-{}", name, digest.substr(0, 16));
  const Path layer = folder / "layer.erofs";
  MakeFolder(folder, 0755);
  for (; !Exists(layer); co_await Sleep(200ms)) {
    const std::optional<Fd> lock = TryLock(folder / "lock");
    if (!lock || Exists(layer)) continue;
    progress("building its image; this takes a few minutes, once");
    const TemporaryFolder scratch(folder);
    WriteFile(scratch / "build.sh", BuildLayerScript());
    WriteFile(scratch / name, recipe.text);
    std::vector<std::string> argv = {"bash", scratch / "build.sh", scratch / name,
                                     scratch / "layer"};
    argv.insert(argv.end(), below.begin(), below.end());
    Pipe said;
    Process builder({.argv = argv,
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
      Fail(Code::kConflict, "the image {} could not be built: {}", Quote(name), last);
    Sync(scratch / "layer");
    std::filesystem::rename(scratch / "layer", layer);
  }
  co_return layer;
}

}  // namespace bulkhead
