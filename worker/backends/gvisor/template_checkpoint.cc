#include "worker/backends/gvisor/template_checkpoint.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "worker/backends/host_cpu.h"
#include "worker/backends/templates/snapshot_folder.h"
#include "worker/backends/templates/warm_up.h"

namespace bulkhead {

SentrySpec SentrySpecOf(const Runsc& runsc, const Blueprint& blueprint) {
  return {SizeOf(blueprint.settings), runsc.agent_image, blueprint.layers, blueprint.volume_drives};
}

void NoteOrigin(Machine& machine, const Runsc& runsc, const std::string& pinned,
                const Blueprint& blueprint) {
  SentryOf(machine).pin = blueprint.pin;
  SnapshotNeeds& needs = SentryOf(machine).needs;
  needs.set_isolation(kGvisor);
  needs.set_vmm(runsc.fingerprint());
  needs.set_template_id(runsc.digest);
  needs.set_template_(pinned);
  needs.set_image(runsc.agent_image_id);
  needs.mutable_layers()->Assign(blueprint.layer_ids.begin(), blueprint.layer_ids.end());
  SetSize(needs, SizeOf(blueprint.settings));
  needs.set_disk_grows_at_boot(true);
  needs.set_volume_drives(!blueprint.volume_drives.empty());
}

Task<std::shared_ptr<const TemplateCheckpoint>> TemplateCheckpoint::Load(
    std::shared_ptr<const Runsc> runsc, std::string pinned, Blueprint blueprint, Path cache,
    Progress progress) {
  const auto make = [&](const Path& draft) -> Task<> {
    progress("booting it for its snapshot; this is done once");
    const auto machine =
        co_await BootSentry(*runsc, SentrySpecOf(*runsc, blueprint), TemporaryFolder(draft));
    co_await StartServices(*machine, blueprint.settings, progress);
    co_await WarmUp(*machine, blueprint.settings, Scope::kLean, progress);
    co_await machine->Pause();
    co_await SentryOf(*machine).Save(Checkpoint::Open(draft, O_RDWR | O_CREAT));
  };
  const Path folder = co_await EnsureSnapshotFolder(
      {std::move(cache), pinned, blueprint, runsc->fingerprint() + HostCpu("flags")}, make);
  co_return std::shared_ptr<const TemplateCheckpoint>(
      new TemplateCheckpoint(std::move(runsc), std::move(pinned), std::move(blueprint),
                             Checkpoint::Open(folder, O_RDONLY)));
}

Task<std::unique_ptr<Machine>> TemplateCheckpoint::Start(const Path& parent,
                                                         DriveFiles volumes) const {
  SentrySpec spec = SentrySpecOf(*runsc_, blueprint_);
  spec.volume_drives = WithVolumes(spec.volume_drives, volumes);
  auto machine = co_await RestoreSentry(*runsc_, spec, TemporaryFolder(parent, "vm-"), checkpoint_);
  NoteOrigin(*machine, *runsc_, pinned_, blueprint_);
  co_await machine->Resume();
  co_await WithDeadline(30s, "a restored guest's first answer", machine->Prepare());
  co_return machine;
}

// A restored process has no page mapped yet, and faults are slow here.
Task<> TemplateCheckpoint::Rehearse(Machine& machine, Interpreter expected) const {
  co_await bulkhead::Rehearse(machine, blueprint_.settings, Scope::kLean);
  if (expected == Interpreter::kBash) co_await RehearseCommands(machine);
  if (expected == Interpreter::kNode) co_await ParkNode(machine);
}

}  // namespace bulkhead
