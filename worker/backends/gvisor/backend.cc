#include "worker/backends/gvisor/backend.h"

#include <sys/stat.h>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/io/disk_image.h"
#include "model/sandbox_spec.h"
#include "worker/backends/gvisor/template_checkpoint.h"
#include "worker/backends/templates/warm_up.h"
#include "worker/machines/layer_export.h"

namespace bulkhead {

GvisorBackend::GvisorBackend(BackendContext context, std::shared_ptr<const Runsc> runsc)
    : context_(std::move(context)), runsc_(std::move(runsc)) {
  context_.templates.AddBuiltInLayer(runsc_->agent_image_id, runsc_->agent_image);
}

Task<std::shared_ptr<const PreparedTemplate>> GvisorBackend::Prepare(std::string pinned,
                                                                     Blueprint blueprint,
                                                                     Progress progress) {
  co_return co_await TemplateCheckpoint::Load(
      runsc_, pinned, std::move(blueprint), context_.SnapshotCacheFor(pinned), std::move(progress));
}

Task<std::unique_ptr<Machine>> GvisorBackend::Boot(const Blueprint& blueprint,
                                                   TemporaryFolder folder) {
  return BootSentry(*runsc_, SentrySpecOf(*runsc_, blueprint), std::move(folder));
}

Task<std::unique_ptr<Machine>> GvisorBackend::Restore(const Tenant& tenant,
                                                      const SnapshotRecord& record,
                                                      DriveFiles volumes) {
  return RestoreWith(*runsc_, tenant, record, std::move(volumes));
}

Task<std::unique_ptr<Machine>> GvisorBackend::RestoreWith(const Runsc& runsc, const Tenant& tenant,
                                                          const SnapshotRecord& record,
                                                          DriveFiles volumes) {
  const Blueprint files = co_await context_.FetchFor(tenant, record.needs(), volumes);
  const SentrySpec spec{SizeOf(record.needs()),
                        files.layers.front(),
                        {files.layers.begin() + 1, files.layers.end()},
                        files.volume_drives};
  TemporaryFolder folder(vms_, "vm-");
  const Checkpoint checkpoint =
      co_await Checkpoint::Load(co_await context_.contents.Open(tenant, record), folder.path());
  auto machine = co_await RestoreSentry(runsc, spec, std::move(folder), checkpoint);
  SentryOf(*machine).needs = record.needs();
  SentryOf(*machine).pin = files.pin;
  co_await AwaitRestoredGuest(*machine, record);
  co_return machine;
}

Task<SnapshotRecord> GvisorBackend::Save(Machine& machine, const SandboxKey& owner, Snapshot label,
                                         Afterwards afterwards) {
  Sentry& sentry = SentryOf(machine);
  *sentry.needs.mutable_volumes() = machine.mounts.volumes;
  co_await Publish(owner.tenant, sentry.needs);
  const SnapshotContent basis = co_await BasisFor(owner, label.parent_id());
  const Checkpoint checkpoint = Checkpoint::Nameless(machine.folder());
  const ContentStore::Content content = [&](ChunkWriter& writer, SnapshotContent& written) {
    return checkpoint.Store(writer, written, machine.folder());
  };

  co_return co_await SaveInSteps(
      machine, std::move(label), afterwards, [&] { return sentry.Save(checkpoint); },
      [&](Snapshot whole) {
        return context_.contents.Commit(
            owner, context_.Draft(std::move(whole), sentry.needs, basis), content);
      });
}

// A sandbox's own head stays while it runs. Another's snapshot may be deleted at any moment.
Task<SnapshotContent> GvisorBackend::BasisFor(const SandboxKey& owner, std::string parent_id) {
  const auto parent = co_await Retry(
      [&] { return context_.contents.catalog().Find(owner.tenant, parent_id); }, 10s);
  if (!parent || parent->value.snapshot().sandbox_id() != owner.id.str())
    co_return SnapshotContent();
  co_return (co_await context_.contents.BasisFor(owner.tenant, parent->value.content()))
      .value_or(SnapshotContent());
}

// The guest's files are among its pages, where only its own kernel can find them. So the snapshot
// is restored, and its agent ends every process and hands the files over.
Task<SnapshotRecord> GvisorBackend::Reboot(const SandboxKey& owner, const SnapshotRecord& record,
                                           Resources size, DriveFiles volumes) {
  const SnapshotNeeds& needs = record.needs();
  const TemporaryFolder scratch(vms_, "reboot-");
  const Path seed = scratch / "files";
  guest::Export own_files;
  own_files.set_over_images(needs.layers_size());
  const Runsc maker = co_await MakerOf(owner.tenant, needs);
  auto machine = co_await RestoreWith(maker, owner.tenant, record, volumes);
  // Folders take a block each in a layer, and none on the disk.
  co_await WithDeadline(
      1h, "reading the sandbox's files",
      ExportLayer(*machine, own_files, seed, 2 * needs.disk_mib() * 1_MiB + 256_MiB));
  machine.reset();

  Blueprint blueprint = co_await context_.FetchFor(owner.tenant, needs, {});
  blueprint.layer_ids.erase(blueprint.layer_ids.begin());  // The old agent's.
  blueprint.layers.erase(blueprint.layers.begin());
  SetSize(blueprint.settings, size);
  SentrySpec spec = SentrySpecOf(*runsc_, blueprint);
  spec.seed = seed;
  machine = co_await BootSentry(*runsc_, spec, TemporaryFolder(vms_, "vm-"));
  NoteOrigin(*machine, *runsc_, needs.template_(), blueprint);
  const TemplateDefinition origin =
      co_await context_.templates.catalog().Definition(owner.tenant, needs.template_());
  co_await WithDeadline(1h, "starting the template's services",
                        StartServices(*machine, origin.settings(), [](const auto&) {}));
  Snapshot label;
  label.set_kind(Snapshot::BOOT);
  label.set_parent_id(record.snapshot().id());
  co_return co_await Save(*machine, owner, label, Afterwards::kStayPaused);
}

// No other build of runsc reads its checkpoint.
Task<Runsc> GvisorBackend::MakerOf(const Tenant& tenant, const SnapshotNeeds& needs) {
  Runsc maker = *runsc_;
  if (needs.template_id() == maker.digest) co_return maker;
  maker.program = co_await context_.templates.FetchBlob(tenant, TemplateBlob(needs.template_id()));
  if (co_await Offload([path = maker.program] { return DiskDigest(path); }) != needs.template_id())
    Fail(Code::kDataLoss, "the stored runsc that made the snapshot is damaged");
  Checked(chmod(maker.program.c_str(), 0555), "make runsc executable");
  co_return maker;
}

Task<> GvisorBackend::GrowDisk(Machine& machine, uint32_t disk_mib) {
  co_return CheckDiskChange(SentryOf(machine).needs, disk_mib, /*reboots=*/false);
}

Task<> GvisorBackend::ExpectSave(Machine& machine) {
  return Publish(machine.reservation()->tenant(), SentryOf(machine).needs);
}

// With runsc itself, so that a sandbox's files outlast an upgrade of that.
Task<> GvisorBackend::Publish(Tenant tenant, SnapshotNeeds needs) {
  std::vector<std::string> layers(needs.layers().begin(), needs.layers().end());
  layers.push_back(needs.image());
  co_await context_.templates.Publish(tenant, layers);
  co_await context_.templates.PublishBlob(TemplateBlob(runsc_->digest), runsc_->program_file);
}

}  // namespace bulkhead
