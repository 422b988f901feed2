#include "worker/backends/microvm/snapshot_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/io/disk.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "templates/initramfs.h"

namespace bulkhead {
namespace {

namespace fs = std::filesystem;

constexpr int kTemplateFormat = 2;
constexpr size_t kCachedSnapshots = 16;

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

Task<> MakeSnapshot(const SnapshotSource& source, Imprinter* imprinter, const Path& target,
                    const Progress& progress) {
  const TemplateSettings& settings = source.blueprint.settings;
  const Path drafts = target.native() + ".draft";
  RemoveTree(drafts);  // Of a maker that died.
  const TemporaryFolder draft(drafts);
  const Fd memory = OpenFile(draft / "memory", O_RDWR | O_CREAT);
  SetFileSize(memory, settings.memory_mib() * 1_MiB);
  progress("booting it for its snapshot; this is done once");
  auto machine = co_await BootMachine(source.vmm, source.base, source.blueprint,
                                      TemporaryFolder(draft.path()), memory.get());
  co_await StartServices(*machine, settings, progress);
  if (imprinter) {
    co_await WarmUpForImprint(machine, source, *imprinter, draft.path(), memory, progress);
  } else {
    co_await WarmUp(*machine, settings, Scope::kBrief, progress);
    WriteFile(draft / "devices", co_await PauseAndSave(*machine));
  }
  WriteFile(draft / "id", RandomHex(8));
  fs::rename(machine->disk(), draft / "disk");
  machine.reset();
  co_await Offload([folder = draft.path()] {
    for (const auto& file : fs::directory_iterator(folder)) Sync(file);
  });
  fs::rename(draft.path(), target);
  RemoveTree(drafts);
}

// Leaves those used last, and nothing of a maker that died or failed. It blocks.
void PruneSnapshots(const Path& folder) {
  std::multimap<fs::file_time_type, Path, std::greater<>> by_use;
  for (const auto& entry : fs::directory_iterator(folder)) {
    std::error_code gone;
    const auto used = entry.last_write_time(gone);
    if (!entry.path().has_extension() && entry.is_directory(gone)) {
      by_use.emplace(used, entry);
    } else if (!gone && fs::file_time_type::clock::now() - used > 24h) {
      RemoveTree(entry);
    }
  }
  size_t count = 0;
  for (const auto& [time, path] : by_use) {
    if (++count > kCachedSnapshots) RemoveTree(path);
  }
}

}  // namespace

Task<Path> EnsureSnapshot(const SnapshotSource& source, Imprinter* imprinter,
                          const Progress& progress) {
  const Blueprint& blueprint = source.blueprint;
  const std::string needs =
      Format("format {}; {}; kernel {}; images {}; agent {}; {}; {}{}", kTemplateFormat,
             source.pinned, source.base.version(), Join(blueprint.layer_ids, " "),
             GuestAgentDigest(), source.vmm.fingerprint(), ToCanonicalBinary(blueprint.settings),
             imprinter ? imprinter->needs() + RehearsalDigest() : "");
  const Path snapshot =
      source.cache / Format("{}-{}", Cut(source.pinned, '@').first, Sha256Hex(needs).substr(0, 16));
  MakeFolder(source.cache);
  for (; !Exists(snapshot); co_await Sleep(20ms)) {
    const Path lock_file = snapshot.native() + ".lock";
    const std::optional<Fd> lock = TryLock(lock_file);
    if (!lock || Exists(snapshot)) continue;
    utimensat(AT_FDCWD, lock_file.c_str(), nullptr, 0);
    co_await WithDeadline(15min + blueprint.settings.ready_timeout_ms() * 1ms, "making a snapshot",
                          MakeSnapshot(source, imprinter, snapshot, progress));
    co_await Offload([cache = source.cache] { PruneSnapshots(cache); });
  }
  utimensat(AT_FDCWD, snapshot.c_str(), nullptr, 0);
  co_return snapshot;
}

}  // namespace bulkhead
