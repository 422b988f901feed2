#include "worker/backends/microvm/backend.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/async/lanes.h"
#include "base/async/offload.h"
#include "base/log.h"
#include "base/text/text.h"
#include "model/sandbox_spec.h"
#include "templates/built_in.h"
#include "worker/backends/microvm/capture.h"
#include "worker/backends/microvm/lazy/served_disk.h"
#include "worker/backends/microvm/memory_file.h"

namespace bulkhead {
namespace {

// For a disk that is a plain file, from whose content its changes are then found.
Task<> LoadDisk(const OpenSnapshot& snapshot, PageFile disk, Lineage& lineage) {
  co_await LoadPages(*snapshot.reader, snapshot.disk(), disk);
  co_await Offload(Lane::kComputing, [disk, hashes = lineage.disk_hashes] {
    ChangeLog none;
    hashes->CompareFile(disk, none);
  });
}

PageFile NewDisk(const Path& file, const SnapshotNeeds& needs) {
  PageFile disk{Share(OpenFile(file, O_RDWR | O_CREAT)), 0, needs.disk_mib() * 1_MiB};
  SetFileSize(*disk.file, disk.size);
  return disk;
}

}  // namespace

Task<std::shared_ptr<const PreparedTemplate>> MicroVmBackend::Prepare(std::string pinned,
                                                                      Blueprint blueprint,
                                                                      Progress progress) {
  const auto snapshot = co_await TemplateSnapshot::Load(
      {*vmm_, context_.templates.base(), pinned, std::move(blueprint),
       context_.SnapshotCacheFor(pinned), context_.folder / "drafts"},
      progress);
  std::erase_if(loaded_, [](const auto& entry) { return entry.second.expired(); });
  loaded_[snapshot->needs().template_id()] = snapshot;
  co_return snapshot;
}

Task<std::unique_ptr<Machine>> MicroVmBackend::Boot(const Blueprint& blueprint,
                                                    TemporaryFolder folder) {
  const Fd memory = NewMemoryFile();
  SetFileSize(memory, blueprint.settings.memory_mib() * 1_MiB);
  co_return co_await BootMachine(*vmm_, context_.templates.base(), blueprint, std::move(folder),
                                 memory.get());
}

Task<std::unique_ptr<Machine>> MicroVmBackend::Restore(const Tenant& tenant,
                                                       const SnapshotRecord& record,
                                                       DriveFiles volumes) {
  Lineage lineage{record.needs()};
  lineage.needs.set_vmm(vmm_->fingerprint());  // The record may have one of an earlier release.
  lineage.base =
      co_await bases_.Open(tenant, record, co_await TemplateMemory(tenant, record.needs()));
  lineage.imprint = snapshot_imprints_.Find(ContentKey(tenant, record));
  const std::shared_ptr<PageFetcher> fetcher = lineage.base->fetcher;
  lineage.saved = fetcher->snapshot().content;

  TemporaryFolder folder(vms_, "vm-");
  const Blueprint blueprint = co_await context_.FetchFor(tenant, record.needs(), volumes);
  VmSpec spec = SpecOf(blueprint, folder.path(), lineage.base->memory->get());
  spec.balloon = record.needs().balloon();
  const PageFile disk = NewDisk(spec.disk, record.needs());
  if (jailer_->serves_files()) {
    spec.served_memory = lineage.base->served_memory;
    spec.served_parts = lineage.base->served_parts;
    spec.served_disk = lineage.served_disk = std::make_shared<ServedDisk>(
        disk, fetcher->SourceOf(fetcher->snapshot().disk()), lineage.disk_changes);
  } else {
    co_await LoadDisk(fetcher->snapshot(), disk, lineage);
  }

  std::unique_ptr<Machine> machine;
  const auto start = [&]() -> Task<> {
    std::unique_ptr<Vm> started = co_await Start(spec, lineage);
    machine = std::make_unique<Machine>(std::move(folder), std::move(started));
    MicroVm& vm = MicroVmOf(*machine);
    vm.lineage = std::move(lineage);
    vm.lineage.damage_alarm = fetcher->OnDamage([&vm] { vm.Kill(); });
    co_await AwaitRestoredGuest(*machine, record);
  };
  if (const auto error = co_await Failure(start())) throw Error(fetcher->damage().value_or(*error));
  co_return machine;
}

Task<std::unique_ptr<Vm>> MicroVmBackend::Start(const VmSpec& spec, Lineage& lineage) {
  if (lineage.imprint) {
    std::optional<std::unique_ptr<Vm>> vm;
    const auto error =
        co_await Failure(StoreResult(vmm_->imprinter()->Revive(spec, *lineage.imprint), vm));
    if (!error) co_return std::move(*vm);
    LogWarning("cannot start a VM from the imprint of its snapshot", {{"error", error->what()}});
    lineage.imprint.reset();
  }
  co_return co_await vmm_->Restore(spec, lineage.base->devices);
}

Task<SnapshotRecord> MicroVmBackend::Save(Machine& machine, const SandboxKey& owner, Snapshot label,
                                          Afterwards afterwards) {
  MicroVm& vm = MicroVmOf(machine);
  Lineage& lineage = vm.lineage;
  *lineage.needs.mutable_volumes() = machine.mounts.volumes;
  co_await Publish(owner.tenant, lineage.origin);
  co_await StartOverIfDamaged(machine, owner.tenant);
  const GuestMemory memory = co_await vm.Memory();
  const bool soon_restored = label.kind() == Snapshot::FORK || label.kind() == Snapshot::MANUAL;

  std::optional<VmCapture> capture;
  std::shared_ptr<const Imprint> imprint;
  const auto take_imprint = [&]() -> Task<> {
    if (soon_restored) imprint = co_await TryToImprint(vm);
  };
  const auto copy_aside = [&] {
    const bool serve_disk = jailer_->serves_files() && afterwards == Afterwards::kResume;
    return StoreResult(CaptureVm(machine, memory, serve_disk, take_imprint), capture);
  };
  const auto store = [&](Snapshot whole) -> Task<SnapshotRecord> {
    const SnapshotRecord record = co_await context_.contents.Commit(
        owner, context_.Draft(std::move(whole), lineage.needs, lineage.saved),
        std::bind_front(&VmCapture::Store, &*capture));
    lineage.saved = record.content();
    lineage.origin.reset();
    lineage.disk_changes->Forget();
    vm.ForgetChanges();
    if (imprint) snapshot_imprints_.Add(ContentKey(owner.tenant, record), imprint);
    co_return record;
  };
  co_return co_await SaveInSteps(machine, std::move(label), afterwards, copy_aside, store);
}

// Then its next snapshot builds on none that it has made, but has all that it has written.
Task<> MicroVmBackend::StartOverIfDamaged(Machine& machine, const Tenant& tenant) {
  MicroVm& vm = MicroVmOf(machine);
  Lineage& lineage = vm.lineage;
  if (const auto basis = co_await context_.contents.BasisFor(tenant, lineage.saved)) {
    lineage.saved = *basis;
    co_return;
  }
  SnapshotContent start;
  if (lineage.base) {
    start = lineage.base->fetcher->snapshot().content;
    start.set_damage_seen(
        (co_await context_.contents.packs(tenant).ReadLedger()).damaged().count());
    co_await lineage.base->fetcher->snapshot().Verify();
  }
  co_await vm.MarkAllChanged();
  if (lineage.served_disk) {
    co_await Offload([disk = lineage.served_disk, changes = lineage.disk_changes] {
      changes->Add(disk->Written());
    });
  } else {
    start.clear_disk();
    lineage.disk_hashes = std::make_shared<PageHashes>();
  }
  lineage.saved = start;
}

// Null if its copies have to start from the snapshot alone.
Task<std::shared_ptr<const Imprint>> MicroVmBackend::TryToImprint(MicroVm& vm) {
  if (!vm.lineage.imprint || !vm.lineage.served_disk) co_return nullptr;
  std::optional<Imprint> imprint;
  const auto error = co_await Failure(
      StoreResult(vmm_->imprinter()->RecordChanges(vm, *vm.lineage.imprint), imprint));
  if (!error) co_return std::make_shared<const Imprint>(std::move(*imprint));
  vm.lineage.imprint.reset();  // It would only fail again.
  LogInfo("a sandbox's snapshots will have no imprints", {{"error", error->what()}});
  co_return nullptr;
}

Task<SnapshotRecord> MicroVmBackend::Reboot(const SandboxKey& owner, const SnapshotRecord& record,
                                            Resources size, DriveFiles /*volumes*/) {
  Lineage lineage{record.needs()};
  lineage.needs.set_vmm(vmm_->fingerprint());
  lineage.needs.clear_template_id();
  lineage.needs.clear_volumes();
  lineage.needs.set_balloon(true);
  lineage.needs.set_vcpus(size.vcpus);
  lineage.needs.set_memory_mib(size.memory_mib);

  TemporaryFolder folder(vms_, "vm-");
  const OpenSnapshot before = co_await context_.contents.Open(owner.tenant, record);
  co_await LoadDisk(before, NewDisk(folder / "disk", record.needs()), lineage);
  lineage.saved = before.content;
  lineage.saved.clear_memory();
  const SharedFd memory = Share(NewMemoryFile());
  SetFileSize(*memory, size.memory_mib * 1_MiB);
  TemplateCache& templates = context_.templates;
  const Blueprint blueprint = co_await context_.FetchFor(owner.tenant, lineage.needs, {});
  const TemplateDefinition origin =
      co_await templates.catalog().Definition(owner.tenant, record.needs().template_());
  const auto machine =
      co_await BootMachine(*vmm_, templates.base(), blueprint, std::move(folder), memory->get());
  MicroVmOf(*machine).lineage = lineage;
  co_await WithDeadline(1h, "starting the template's services",
                        StartServices(*machine, origin.settings(), [](const auto&) {}));

  co_await machine->Pause();
  const VmCapture capture = co_await CaptureVm(
      *machine, {memory, 0, [memory] { return DataExtents(memory->get()); }}, /*serve_disk=*/false);
  Snapshot label;
  label.set_kind(Snapshot::BOOT);
  label.set_parent_id(record.snapshot().id());
  co_return co_await context_.contents.Commit(owner,
                                              context_.Draft(label, lineage.needs, lineage.saved),
                                              std::bind_front(&VmCapture::Store, &capture));
}

// The guest's kernel grows the file system, since the host parses none.
Task<> MicroVmBackend::GrowDisk(Machine& machine, uint32_t disk_mib) {
  MicroVm& vm = MicroVmOf(machine);
  CheckDiskChange(vm.lineage.needs, disk_mib, /*reboots=*/false);
  const uint64_t bytes = disk_mib * 1_MiB;
  SetFileSize(OpenFile(machine.disk(), O_WRONLY), bytes);
  vm.lineage.needs.set_disk_mib(disk_mib);
  if (vm.lineage.served_disk) vm.lineage.served_disk->Grow(bytes);
  co_await vm.ResizeDisk(bytes);
}

Task<> MicroVmBackend::Publish(Tenant tenant, std::shared_ptr<const TemplateSnapshot> origin) {
  if (!origin) co_return;
  TemplateCache& templates = context_.templates;
  const std::string memory = TemplateBlob(origin->needs().template_id());
  co_await (IsBuiltIn(origin->needs().template_())
                ? templates.PublishBlob(memory, origin->memory_file())
                : templates.PublishOwnBlob(tenant, memory, origin->memory_file()));
  co_await templates.Publish(tenant, origin->blueprint().layer_ids);
}

Task<SharedFd> MicroVmBackend::TemplateMemory(const Tenant& tenant, const SnapshotNeeds& needs) {
  const std::string& id = needs.template_id();
  if (id.empty()) co_return Share(SealedZeros(needs.memory_mib() * 1_MiB));
  if (const auto snapshot = loaded_[id].lock()) co_return snapshot->sealed_memory();
  if (other_memories_.contains(id)) co_return other_memories_[id];

  const Path file = co_await context_.templates.FetchBlob(tenant, TemplateBlob(id));
  const SharedFd memory = co_await Offload([file] { return Share(SealedCopy(file)); });
  if (other_memories_.size() == 3) other_memories_.erase(other_memories_.begin());
  co_return other_memories_[id] = memory;
}

}  // namespace bulkhead
