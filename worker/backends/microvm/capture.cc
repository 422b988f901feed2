#include "worker/backends/microvm/capture.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/async/lanes.h"
#include "worker/backends/microvm/lazy/served_disk.h"

namespace bulkhead {

Task<VmCapture> CaptureVm(Machine& machine, GuestMemory memory, bool serve_disk,
                          std::function<Task<>()> meanwhile) {
  MicroVm& vm = MicroVmOf(machine);
  Lineage& lineage = vm.lineage;
  const PageFile ram{memory.file, memory.base, lineage.needs.memory_mib() * 1_MiB};
  const PageFile disk{Share(OpenFile(machine.disk(), O_RDWR)), 0, lineage.needs.disk_mib() * 1_MiB};

  // Saving the devices can write to memory and to the disk, so it comes first.
  std::string devices = co_await vm.SaveDevices();
  if (serve_disk && !lineage.served_disk) {
    const auto served = std::make_shared<ServedDisk>(disk, std::nullopt, lineage.disk_changes);
    co_await Offload(Lane::kUrgent,
                     [served, changes = lineage.disk_changes] { changes->Add(served->Written()); });
    co_await vm.SwitchDisk(served);
    lineage.served_disk = served;
  }
  auto copy_memory = [=, scratch = machine.folder()] {
    return CopyPages(ram, memory.changed(), scratch);
  };
  auto copy_disk = [disk, changes = lineage.disk_changes, scratch = machine.folder(),
                    hashes = lineage.served_disk ? nullptr : lineage.disk_hashes] {
    if (hashes) hashes->CompareFile(disk, *changes);
    return CopyPages(disk, changes->Collect(), scratch);
  };
  std::optional<PageCopies> memory_copies;
  std::optional<PageCopies> disk_copies;
  std::vector<Task<>> tasks =
      ListTasks(StoreResult(Offload(Lane::kUrgent, std::move(copy_memory)), memory_copies),
                StoreResult(Offload(Lane::kUrgent, std::move(copy_disk)), disk_copies));
  if (meanwhile) tasks.push_back(meanwhile());
  co_await All(std::move(tasks));
  co_return VmCapture{std::move(devices), std::move(*memory_copies), std::move(*disk_copies)};
}

Task<> VmCapture::Store(ChunkWriter& writer, SnapshotContent& content) const {
  content.set_memory(ToField(co_await StorePages(writer, FromBytes<ChunkRef>(content.memory()),
                                                 memory, Absent::kTemplate)));
  content.set_disk(ToField(
      co_await StorePages(writer, FromBytes<ChunkRef>(content.disk()), disk, Absent::kZeros)));
  content.set_devices(ToField(co_await writer.AddOne(devices)));
}

}  // namespace bulkhead
