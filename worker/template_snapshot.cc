#include "worker/template_snapshot.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/messages.h"
#include "base/text.h"
#include "templates/initramfs.h"

namespace bulkhead {
namespace {

namespace fs = std::filesystem;

constexpr int kTemplateFormat = 1;
constexpr size_t kCachedSnapshots = 16;

Task<> MakeSnapshot(const TemplateSnapshot::Source& source, const Path& target,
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
  co_await WarmUp(*machine, settings, progress);
  co_await machine->Pause();
  WriteFile(draft / "devices", co_await machine->vm().SaveDevices());
  WriteFile(draft / "id", RandomHex(8));
  fs::rename(machine->disk(), draft / "disk");
  machine.reset();
  co_await Offload([folder = draft.path()] {
    for (const auto& file : fs::directory_iterator(folder)) fsync(OpenFile(file, O_RDONLY).get());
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

Task<Path> TemplateSnapshot::Ensure(const Source& source, const Progress& progress) {
  const Blueprint& blueprint = source.blueprint;
  const std::string needs =
      Format("format {}; {}; kernel {}; images {}; agent {}; {}; {}", kTemplateFormat,
             source.pinned, source.base.version(), Join(blueprint.layer_ids, " "),
             GuestAgentDigest(), source.vmm.fingerprint(), ToCanonicalBinary(blueprint.settings));
  const Path snapshot =
      source.cache / Format("{}-{}", Cut(source.pinned, '@').first, Sha256Hex(needs).substr(0, 16));
  MakeFolder(source.cache);
  for (; !Exists(snapshot); co_await Sleep(20ms)) {
    const Path lock_file = snapshot.native() + ".lock";
    const std::optional<Fd> lock = TryLock(lock_file);
    if (!lock || Exists(snapshot)) continue;
    utimensat(AT_FDCWD, lock_file.c_str(), nullptr, 0);
    co_await WithDeadline(15min + blueprint.settings.ready_timeout_ms() * 1ms, "making a snapshot",
                          MakeSnapshot(source, snapshot, progress));
    co_await Offload([cache = source.cache] { PruneSnapshots(cache); });
  }
  utimensat(AT_FDCWD, snapshot.c_str(), nullptr, 0);
  co_return snapshot;
}

Task<std::shared_ptr<const TemplateSnapshot>> TemplateSnapshot::Load(Source source,
                                                                     const Progress& progress) {
  const Path folder = co_await Ensure(source, progress);
  const std::shared_ptr<TemplateSnapshot> snapshot(new TemplateSnapshot(std::move(source)));
  snapshot->devices_ = ReadFile(folder / "devices");
  snapshot->disk_ = Share(OpenFile(folder / "disk", O_RDONLY));
  snapshot->memory_file_ = Share(OpenFile(folder / "memory", O_RDONLY));

  const Blueprint& blueprint = snapshot->blueprint();
  SnapshotNeeds& needs = snapshot->needs_;
  needs.set_vmm(snapshot->source_.vmm.fingerprint());
  needs.set_template_id(ReadFile(folder / "id"));
  needs.set_template_(snapshot->source_.pinned);
  needs.set_image(blueprint.layer_ids.front());
  needs.mutable_layers()->Assign(blueprint.layer_ids.begin() + 1, blueprint.layer_ids.end());
  needs.set_vcpus(blueprint.settings.vcpus());
  needs.set_memory_mib(blueprint.settings.memory_mib());
  needs.set_disk_mib(blueprint.settings.disk_mib());
  snapshot->memory_ = co_await snapshot->source_.vmm.HoldMemory(folder / "memory");
  co_return snapshot;
}

Task<std::unique_ptr<Machine>> TemplateSnapshot::Restore(const Path& parent) const {
  TemporaryFolder folder(parent, "vm-");
  const VmSpec spec = blueprint().Spec(folder.path(), memory_->get());
  // A few hundred KiB, unless a start command wrote much: the rest is holes.
  const auto copy = [from = disk_, to = Share(OpenFile(spec.disk, O_WRONLY | O_CREAT))] {
    CopySparse(from->get(), to->get());
  };
  if (blueprint().settings.start_command().empty()) {
    copy();
  } else {
    co_await Offload(copy);
  }
  auto machine = std::make_unique<Machine>(std::move(folder),
                                           co_await source_.vmm.Restore(spec, devices_, nullptr));
  co_await machine->Resume();
  co_await WithDeadline(30s, "a restored guest's first answer", machine->Prepare());
  co_return machine;
}

}  // namespace bulkhead
