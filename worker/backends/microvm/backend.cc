#include "worker/backends/microvm/backend.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/text/text.h"
#include "model/sandbox_spec.h"
#include "worker/backends/microvm/capture.h"
#include "worker/backends/microvm/memory_file.h"

namespace bulkhead {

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
                                                       const SnapshotRecord& record) {
  const SnapshotNeeds& needs = record.needs();
  ChunkStore& chunks = context_.catalog.chunks(tenant);
  const SharedFd template_memory = co_await TemplateMemory(needs);
  TemporaryFolder folder(vms_, "vm-");
  const Blueprint blueprint = co_await context_.templates.Fetch(needs);
  VmSpec spec = SpecOf(blueprint, folder.path(), template_memory->get());
  const std::string devices = (co_await chunks.ReadAll({Digest::From(record.devices())})).at(0);
  SetFileSize(OpenFile(spec.disk, O_WRONLY | O_CREAT), needs.disk_mib() * 1_MiB);

  Lineage lineage{needs};
  lineage.needs.set_vmm(vmm_->fingerprint());  // The record may have one of an earlier release.
  const Digest pages = Digest::From(record.memory());
  const Vmm::MemoryPatch patch = [&](GuestMemory memory) -> Task<> {
    lineage.memory =
        co_await LoadPages(chunks, pages, {memory.file, memory.base, needs.memory_mib() * 1_MiB});
  };
  const auto start = [&]() -> Task<std::unique_ptr<Vm>> {
    if (vmm_->patches_memory()) co_return co_await vmm_->Restore(spec, devices, patch);
    const auto whole = co_await whole_memories_.Assemble(
        *vmm_, {needs.template_id(), template_memory, chunks, pages});
    lineage.whole_memory = whole;
    lineage.memory = whole->pages;
    spec.memory_fd = whole->file->get();
    co_return co_await vmm_->Restore(spec, devices, nullptr);
  };
  std::optional<std::unique_ptr<Vm>> vm;
  std::optional<KnownPages> disk;
  co_await All(StoreResult(start(), vm), StoreResult(LoadDisk(tenant, record, spec.disk), disk));
  lineage.disk = std::move(*disk);

  auto machine = std::make_unique<Machine>(std::move(folder), std::move(*vm));
  MicroVmOf(*machine).lineage = std::move(lineage);
  co_await AwaitRestoredGuest(*machine, record);

  co_return machine;
}

Task<SnapshotRecord> MicroVmBackend::Save(Machine& machine, const SandboxKey& owner, Snapshot label,
                                          Afterwards afterwards) {
  MicroVm& vm = MicroVmOf(machine);
  co_await Publish(vm.lineage.origin);
  co_await DistrustLostChunks(vm, owner, label.parent_id());

  GuestMemory memory = vm.Memory();
  std::optional<VmCapture> capture;
  const auto store = [&](Snapshot whole) -> Task<SnapshotRecord> {
    const SnapshotRecord record = co_await StoreCapture(
        *capture, context_.catalog, owner, context_.Draft(std::move(whole), vm.lineage.needs));
    vm.lineage.memory = std::move(capture->memory.pages);
    vm.lineage.disk = std::move(capture->disk.pages);
    vm.lineage.disk_unchanged_since = capture->disk_unchanged_since;
    vm.lineage.origin.reset();
    vm.ForgetChanges();
    co_return record;
  };
  co_return co_await SaveInSteps(
      machine, std::move(label), afterwards,
      [&] { return StoreResult(CaptureVm(machine, std::move(memory)), capture); }, store);
}

Task<SnapshotRecord> MicroVmBackend::Reboot(const SandboxKey& owner, const SnapshotRecord& record,
                                            Resources size) {
  Lineage lineage{record.needs()};
  lineage.needs.set_vmm(vmm_->fingerprint());
  lineage.needs.clear_template_id();
  lineage.needs.set_vcpus(size.vcpus);
  lineage.needs.set_memory_mib(size.memory_mib);

  TemporaryFolder folder(vms_, "vm-");
  lineage.disk = co_await LoadDisk(owner.tenant, record, folder / "disk");
  const SharedFd memory = Share(NewMemoryFile());
  SetFileSize(*memory, size.memory_mib * 1_MiB);
  TemplateCache& templates = context_.templates;
  const Blueprint blueprint = co_await templates.Fetch(lineage.needs);
  const TemplateDefinition origin =
      co_await templates.catalog().Definition(owner.tenant, record.needs().template_());
  const auto machine =
      co_await BootMachine(*vmm_, templates.base(), blueprint, std::move(folder), memory->get());
  MicroVmOf(*machine).lineage = lineage;
  co_await WithDeadline(1h, "starting the template's services",
                        StartServices(*machine, origin.settings(), [](const auto&) {}));

  co_await machine->Pause();
  VmCapture capture =
      co_await CaptureVm(*machine, {memory, 0, [memory] { return DataExtents(memory->get()); }});
  Snapshot label;
  label.set_kind(Snapshot::BOOT);
  label.set_parent_id(record.snapshot().id());
  co_return co_await StoreCapture(capture, context_.catalog, owner,
                                  context_.Draft(label, lineage.needs));
}

// The guest's kernel grows the file system, since the host parses none.
Task<> MicroVmBackend::GrowDisk(Machine& machine, uint32_t disk_mib) {
  MicroVm& vm = MicroVmOf(machine);
  CheckDiskChange(vm.lineage.needs, disk_mib, /*reboots=*/false);
  const uint64_t bytes = disk_mib * 1_MiB;
  SetFileSize(OpenFile(machine.disk(), O_WRONLY), bytes);
  vm.lineage.needs.set_disk_mib(disk_mib);
  co_await vm.ResizeDisk(bytes);
}

Task<> MicroVmBackend::Publish(std::shared_ptr<const TemplateSnapshot> origin) {
  if (!origin) co_return;
  co_await context_.templates.PublishBlob(TemplateBlob(origin->needs().template_id()),
                                          origin->memory_file());
  co_await context_.templates.Publish(origin->blueprint().layer_ids);
}

Task<SharedFd> MicroVmBackend::TemplateMemory(const SnapshotNeeds& needs) {
  const std::string& id = needs.template_id();
  if (id.empty()) co_return Share(SealedZeros(needs.memory_mib() * 1_MiB));
  if (const auto snapshot = loaded_[id].lock()) co_return snapshot->sealed_memory();
  if (other_memories_.contains(id)) co_return other_memories_[id];

  const Path file = co_await context_.templates.FetchBlob(TemplateBlob(id));
  const SharedFd memory = co_await Offload([file] { return Share(SealedCopy(file)); });
  if (other_memories_.size() == 3) other_memories_.erase(other_memories_.begin());
  co_return other_memories_[id] = memory;
}

Task<KnownPages> MicroVmBackend::LoadDisk(const Tenant& tenant, const SnapshotRecord& record,
                                          const Path& file) {
  const PageFile disk{Share(OpenFile(file, O_WRONLY | O_CREAT)), 0,
                      record.needs().disk_mib() * 1_MiB};
  SetFileSize(*disk.file, disk.size);
  co_return co_await LoadPages(context_.catalog.chunks(tenant), Digest::From(record.disk()), disk);
}

// Another's snapshot may be deleted at any moment, so all of its chunks count as lost.
Task<> MicroVmBackend::DistrustLostChunks(MicroVm& vm, const SandboxKey& owner,
                                          const std::string& parent) {
  ChunkStore& chunks = context_.catalog.chunks(owner.tenant);
  co_await chunks.Refresh();
  if (!parent.starts_with(owner.id.str() + '_')) {
    for (KnownPages* pages : {&vm.lineage.memory, &vm.lineage.disk}) {
      for (KnownPage& page : *pages) page.ref.digest = {};
    }
  }
  if (!DistrustLostPages(vm.lineage.disk, chunks).empty()) vm.lineage.disk_unchanged_since.reset();
  if (auto lost = DistrustLostPages(vm.lineage.memory, chunks); !lost.empty())
    co_await vm.MarkChanged(std::move(lost));
}

}  // namespace bulkhead
