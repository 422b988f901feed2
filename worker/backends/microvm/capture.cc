#include "worker/backends/microvm/capture.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/async/offload.h"

namespace bulkhead {

Task<VmCapture> CaptureVm(Machine& machine, GuestMemory memory) {
  namespace fs = std::filesystem;
  MicroVm& vm = MicroVmOf(machine);
  const Lineage& lineage = vm.lineage;
  const PageFile ram{memory.file, memory.base, lineage.needs.memory_mib() * 1_MiB};
  const PageFile disk{Share(OpenFile(machine.disk(), O_RDONLY)), 0,
                      lineage.needs.disk_mib() * 1_MiB};

  // Saving the devices can write to memory and to the disk, so it comes first.
  std::string devices = co_await vm.SaveDevices();
  const auto disk_written = fs::last_write_time(machine.disk());
  const bool disk_unchanged = lineage.disk_unchanged_since == disk_written;
  // The kernel's file times are coarse, so one that is very recent proves nothing later.
  const bool disk_settled = fs::file_time_type::clock::now() - disk_written > 50ms;

  auto scan_memory = [=, before = lineage.memory, scratch = machine.folder()] {
    return ScanPages(ram, memory.changed(), Scanned::kChanges, before, scratch);
  };
  auto scan_disk = [=, before = lineage.disk, scratch = machine.folder()] {
    if (disk_unchanged) return PageScan{.pages = before};
    return ScanPages(disk, DataExtents(disk.file->get()), Scanned::kAllData, before, scratch);
  };
  std::optional<PageScan> memory_scan;
  std::optional<PageScan> disk_scan;
  co_await All(StoreResult(Offload(std::move(scan_memory)), memory_scan),
               StoreResult(Offload(std::move(scan_disk)), disk_scan));
  co_return VmCapture{std::move(devices), std::move(*memory_scan), std::move(*disk_scan),
                      disk_settled ? std::optional(disk_written) : std::nullopt};
}

Task<SnapshotRecord> StoreCapture(VmCapture& capture, SnapshotCatalog& catalog,
                                  const SandboxKey& owner, SnapshotRecord draft) {
  co_return co_await catalog.Commit(
      owner, draft, [&](ChunkWriter& writer, SnapshotRecord& record) -> Task<> {
        record.set_memory(std::string((co_await StorePages(capture.memory, writer)).view()));
        record.set_disk(std::string((co_await StorePages(capture.disk, writer)).view()));
        record.set_devices(std::string((co_await writer.Add({capture.devices})).at(0).view()));
      });
}

}  // namespace bulkhead
