#include "worker/backends/microvm/checkpoints.h"

#include <fcntl.h>

#include "base/async/offload.h"
#include "base/metrics.h"
#include "worker/backends/microvm/memory_file.h"

namespace bulkhead {

namespace fs = std::filesystem;

Task<SnapshotRecord> Checkpoints::Save(Machine& machine, Lineage& lineage, const SandboxKey& owner,
                                       Snapshot label, Afterwards afterwards) {
  static Histogram pauses("bulkhead_snapshot_pause_seconds", "How long snapshots stop their VM.");
  if (lineage.origin) co_await templates_.Publish(*lineage.origin);
  co_await catalog_.chunks(owner.tenant).Refresh();
  const ChunkStore& chunks = catalog_.chunks(owner.tenant);
  if (!DistrustLostPages(lineage.disk, chunks).empty()) lineage.disk_unchanged_since.reset();
  if (auto lost = DistrustLostPages(lineage.memory, chunks); !lost.empty())
    co_await machine.vm().MarkChanged(std::move(lost));
  GuestMemory memory = machine.vm().Memory();
  std::optional<SnapshotRecord> record;
  const auto save = [&]() -> Task<> {
    const Stopwatch paused;
    co_await machine.Pause();
    Capture capture = co_await Copy(machine, std::move(memory), lineage);
    if (afterwards == Afterwards::kResume) co_await machine.Resume();
    label.set_paused_ms(Milliseconds(paused.Elapsed()));
    pauses.Observe(paused.Elapsed());

    record = co_await Store(capture, lineage, owner, label);
    lineage = {.needs = lineage.needs,
               .parent_id = record->snapshot().id(),
               .memory = std::move(capture.memory.pages),
               .disk = std::move(capture.disk.pages),
               .disk_unchanged_since = capture.disk_unchanged_since,
               .whole_memory = lineage.whole_memory};
    machine.vm().ForgetChanges();
  };
  const auto error = co_await Failure(save());
  if (error || afterwards == Afterwards::kResume) {
    co_await machine.Resume();
    machine.SetClockSoon();
  }
  if (error) Fail(error->code(), "the snapshot failed, and the sandbox runs on: {}", error->what());
  co_return *record;
}

Task<Checkpoints::Capture> Checkpoints::Copy(Machine& machine, GuestMemory memory,
                                             const Lineage& lineage) {
  const PageFile ram{memory.file, memory.base, lineage.needs.memory_mib() * 1_MiB};
  const PageFile disk{Share(OpenFile(machine.disk(), O_RDONLY)), 0,
                      lineage.needs.disk_mib() * 1_MiB};
  // Saving the devices can write to memory and to the disk, so it comes first.
  std::string devices = co_await machine.vm().SaveDevices();
  const auto disk_written = fs::last_write_time(machine.disk());
  const bool disk_unchanged = lineage.disk_unchanged_since == disk_written;
  // The kernel's file times are coarse, so one that is very recent proves nothing later.
  const bool disk_settled = fs::file_time_type::clock::now() - disk_written > 50ms;
  std::optional<PageScan> memory_scan;
  std::optional<PageScan> disk_scan;
  co_await All(StoreResult(Offload([=, before = lineage.memory, scratch = machine.folder()] {
                             return ScanPages(ram, memory.changed(), Scanned::kChanges, before,
                                              scratch);
                           }),
                           memory_scan),
               StoreResult(Offload([=, before = lineage.disk, scratch = machine.folder()] {
                             if (disk_unchanged) return PageScan{.pages = before};
                             return ScanPages(disk, DataExtents(disk.file->get()),
                                              Scanned::kAllData, before, scratch);
                           }),
                           disk_scan));
  co_return Capture{std::move(devices), std::move(*memory_scan), std::move(*disk_scan),
                    disk_settled ? std::optional(disk_written) : std::nullopt};
}

Task<SnapshotRecord> Checkpoints::Store(Capture& capture, const Lineage& lineage,
                                        const SandboxKey& owner, Snapshot label) {
  SnapshotRecord draft;
  *draft.mutable_snapshot() = std::move(label);
  draft.mutable_snapshot()->set_parent_id(lineage.parent_id);
  *draft.mutable_needs() = lineage.needs;
  draft.set_made_on(worker_);
  co_return co_await catalog_.Commit(
      owner, draft, [&](ChunkWriter& writer, SnapshotRecord& record) -> Task<> {
        record.set_memory(std::string((co_await StorePages(capture.memory, writer)).view()));
        record.set_disk(std::string((co_await StorePages(capture.disk, writer)).view()));
        record.set_devices(std::string((co_await writer.Add({capture.devices})).at(0).view()));
      });
}

Task<Checkpoints::Restored> Checkpoints::Restore(const Tenant& tenant,
                                                 const SnapshotRecord& record) {
  const SnapshotNeeds& needs = record.needs();
  Vmm* const vmm = vmm_.ThatRestores(needs.vmm());
  if (!vmm) {
    Fail(Code::kConflict,
         "snapshot {} was made by {}, but this host has {}. It can be booted from its disk alone, "
         "with `bulkhead sandbox resume --disk-only`",
         record.snapshot().id(), needs.vmm(), vmm_.fingerprint());
  }
  ChunkStore& chunks = catalog_.chunks(tenant);
  const SharedFd template_memory = co_await templates_.Memory(needs);
  TemporaryFolder folder(folder_, "vm-");
  VmSpec spec = (co_await templates_.Fetch(needs)).Spec(folder.path(), template_memory->get());
  const std::string devices = (co_await chunks.ReadAll({Digest::From(record.devices())})).at(0);
  SetFileSize(OpenFile(spec.disk, O_WRONLY | O_CREAT), needs.disk_mib() * 1_MiB);

  Lineage lineage{needs, record.snapshot().id()};
  lineage.needs.set_vmm(vmm->fingerprint());  // The record may have one of an earlier release.
  const Digest pages = Digest::From(record.memory());
  const Vmm::MemoryPatch patch = [&](GuestMemory memory) -> Task<> {
    lineage.memory =
        co_await LoadPages(chunks, pages, {memory.file, memory.base, needs.memory_mib() * 1_MiB});
  };
  const auto start = [&]() -> Task<std::unique_ptr<Vm>> {
    if (vmm->patches_memory()) co_return co_await vmm->Restore(spec, devices, patch);
    lineage.whole_memory = co_await whole_memories_.Assemble(
        *vmm, {needs.template_id(), template_memory, chunks, pages});
    lineage.memory = lineage.whole_memory->pages;
    spec.memory_fd = lineage.whole_memory->file->get();
    co_return co_await vmm->Restore(spec, devices, nullptr);
  };
  std::optional<std::unique_ptr<Vm>> vm;
  std::optional<KnownPages> disk;
  co_await All(StoreResult(start(), vm), StoreResult(LoadDisk(tenant, record, spec.disk), disk));
  lineage.disk = std::move(*disk);

  auto machine = std::make_unique<Machine>(std::move(folder), std::move(*vm));
  co_await machine->Resume();
  if (const auto error =
          co_await Failure(WithDeadline(30s, "its first answer", machine->Prepare()))) {
    Fail(Code::kConflict,
         "the guest in snapshot {} does not answer ({}); roll back, or resume with --disk-only",
         record.snapshot().id(), error->what());
  }
  co_return Restored{std::move(machine), std::move(lineage)};
}

Task<SnapshotRecord> Checkpoints::BootFromDisk(const SandboxKey& owner,
                                               const SnapshotRecord& record) {
  Lineage lineage{record.needs(), record.snapshot().id()};
  lineage.needs.set_vmm(vmm_.fingerprint());
  lineage.needs.clear_template_id();
  TemporaryFolder folder(folder_, "vm-");
  lineage.disk = co_await LoadDisk(owner.tenant, record, folder / "disk");
  const SharedFd memory = Share(NewMemoryFile());
  SetFileSize(*memory, record.needs().memory_mib() * 1_MiB);
  const Blueprint blueprint = co_await templates_.Fetch(record.needs());
  const PinnedTemplate origin =
      co_await templates_.catalog().Resolve(owner.tenant, record.needs().template_());
  const auto machine =
      co_await BootMachine(vmm_, templates_.base(), blueprint, std::move(folder), memory->get());
  co_await WithDeadline(1h, "starting the template's services",
                        StartServices(*machine, origin.definition.settings(), [](const auto&) {}));
  co_await machine->Pause();
  Capture capture = co_await Copy(
      *machine, {memory, 0, [memory] { return DataExtents(memory->get()); }}, lineage);
  Snapshot label;
  label.set_kind(Snapshot::BOOT);
  co_return co_await Store(capture, lineage, owner, label);
}

Task<KnownPages> Checkpoints::LoadDisk(const Tenant& tenant, const SnapshotRecord& record,
                                       const Path& file) {
  const PageFile disk{Share(OpenFile(file, O_WRONLY | O_CREAT)), 0,
                      record.needs().disk_mib() * 1_MiB};
  SetFileSize(*disk.file, disk.size);
  co_return co_await LoadPages(catalog_.chunks(tenant), Digest::From(record.disk()), disk);
}

}  // namespace bulkhead
