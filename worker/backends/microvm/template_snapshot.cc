#include "worker/backends/microvm/template_snapshot.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/log.h"

namespace bulkhead {

Task<std::shared_ptr<const TemplateSnapshot>> TemplateSnapshot::Load(SnapshotSource source,
                                                                     const Progress& progress) {
  if (Imprinter* const imprinter = source.vmm.imprinter()) {
    const Path folder = co_await EnsureSnapshot(source, imprinter, progress);
    const auto snapshot = co_await Open(source, folder);
    const auto error = co_await Failure(snapshot->TryImprint(folder));
    if (!error) co_return snapshot;
    LogWarning("a template has no imprint, so its VMs will be slower",
               {{"template", source.pinned}, {"error", error->what()}});
  }
  const Path folder = co_await EnsureSnapshot(source, nullptr, progress);
  co_return co_await Open(source, folder);
}

Task<std::shared_ptr<TemplateSnapshot>> TemplateSnapshot::Open(const SnapshotSource& source,
                                                               const Path& folder) {
  const std::shared_ptr<TemplateSnapshot> snapshot(new TemplateSnapshot(source));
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
  SetSize(needs, SizeOf(blueprint.settings));
  needs.set_disk_grows(true);
  needs.set_balloon(true);
  needs.set_volume_drives(!blueprint.volume_drives.empty());
  snapshot->memory_ = co_await snapshot->source_.vmm.HoldMemory(folder / "memory");
  co_return snapshot;
}

Task<> TemplateSnapshot::TryImprint(const Path& folder) {
  if (Exists(folder / "no-imprint"))
    Fail(Code::kInternal, "{} (remove {} to try again)", ReadFile(folder / "no-imprint"),
         folder.native());
  Imprinter& imprinter = *source_.vmm.imprinter();
  imprint_ = std::make_shared<Imprint>(imprinter.Hold(folder));
  const std::unique_ptr<Machine> trial = co_await Start(source_.scratch, {});
  co_await RunTypicalJob(*trial, blueprint().settings);
  imprint_->touches = co_await imprinter.Touches(trial->vm());
}

Task<std::unique_ptr<Machine>> TemplateSnapshot::Start(const Path& parent,
                                                       DriveFiles volumes) const {
  TemporaryFolder folder(parent, "vm-");
  VmSpec spec = SpecOf(blueprint(), folder.path(), memory_->get());
  spec.volume_drives = WithVolumes(spec.volume_drives, volumes);
  // A few hundred KiB, unless a start command wrote much: the rest is holes.
  const auto copy = [from = disk_, to = Share(OpenFile(spec.disk, O_WRONLY | O_CREAT))] {
    CopySparse(from->get(), to->get());
  };
  if (blueprint().settings.start_command().empty()) {
    copy();
  } else {
    co_await Offload(copy);
  }
  std::unique_ptr<Vm> vm = co_await (imprint_ ? source_.vmm.imprinter()->Revive(spec, *imprint_)
                                              : source_.vmm.Restore(spec, devices_));
  auto machine = std::make_unique<Machine>(std::move(folder), std::move(vm));
  MicroVmOf(*machine).lineage = {
      .needs = needs_, .origin = shared_from_this(), .imprint = imprint_};
  co_await machine->Resume();
  co_await WithDeadline(30s, "a restored guest's first answer", machine->Prepare());
  co_return machine;
}

// The copies of an imprint have had theirs.
Task<> TemplateSnapshot::Rehearse(Machine& machine, Interpreter expected) const {
  if (!imprint_) co_await bulkhead::Rehearse(machine, blueprint().settings, Scope::kBrief);
  if (expected == Interpreter::kNode) co_await ParkNode(machine);
}

}  // namespace bulkhead
