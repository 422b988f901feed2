#include "worker/backends/microvm/snapshot_cache.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "worker/backends/templates/snapshot_folder.h"

namespace bulkhead {
namespace {

namespace fs = std::filesystem;

constexpr int kTemplateFormat = 3;

Task<std::string> PauseAndSave(Machine& machine) {
  co_await machine.Pause();
  co_return co_await MicroVmOf(machine).SaveDevices();
}

// In an emulator of its own, which has translated nothing of the boot.
Task<> WarmUpForImprint(std::unique_ptr<Machine>& machine, const SnapshotSource& source,
                        Imprinter& imprinter, const Path& draft, const Fd& memory,
                        const Progress& progress) {
  const std::string devices = co_await PauseAndSave(*machine);
  TemporaryFolder folder(draft);
  const VmSpec spec = SpecOf(source.blueprint, folder.path(), memory.get());
  fs::rename(machine->disk(), spec.disk);
  machine.reset();
  Imprinter::Recording recording = co_await imprinter.Record(spec, devices, draft);
  machine = std::make_unique<Machine>(std::move(folder), std::move(recording.vm));
  co_await machine->Resume();
  co_await machine->Prepare();

  progress("rehearsing jobs, so that the emulator knows their code; this is done once");
  co_await WarmUp(*machine, source.blueprint.settings, Scope::kThorough, progress);
  co_await Rehearse(*machine, source.blueprint.settings, Scope::kThorough);
  WriteFile(draft / "devices", co_await PauseAndSave(*machine));
  if (const auto error = co_await Failure(recording.finish()))
    WriteFile(draft / "no-imprint", error->what());
}

Task<> MakeSnapshot(const SnapshotSource& source, Imprinter* imprinter, const Path& draft,
                    const Progress& progress) {
  const TemplateSettings& settings = source.blueprint.settings;
  const Fd memory = OpenFile(draft / "memory", O_RDWR | O_CREAT);
  SetFileSize(memory, settings.memory_mib() * 1_MiB);
  progress("booting it for its snapshot; this is done once");
  auto machine = co_await BootMachine(source.vmm, source.base, source.blueprint,
                                      TemporaryFolder(draft), memory.get());
  co_await StartServices(*machine, settings, progress);
  if (imprinter) {
    co_await WarmUpForImprint(machine, source, *imprinter, draft, memory, progress);
  } else {
    co_await WarmUp(*machine, settings, Scope::kBrief, progress);
    WriteFile(draft / "devices", co_await PauseAndSave(*machine));
  }
  WriteFile(draft / "id", RandomHex(8));
  fs::rename(machine->disk(), draft / "disk");
}

}  // namespace

Task<Path> EnsureSnapshot(const SnapshotSource& source, Imprinter* imprinter,
                          const Progress& progress) {
  const std::string backend =
      Format("format {}; kernel {}; {}; {}", kTemplateFormat, source.base.version(),
             source.vmm.fingerprint(), imprinter ? imprinter->needs() + RehearsalDigest() : "");
  co_return co_await EnsureSnapshotFolder(
      {source.cache, source.pinned, source.blueprint, backend},
      [&](const Path& draft) { return MakeSnapshot(source, imprinter, draft, progress); });
}

}  // namespace bulkhead
