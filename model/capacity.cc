#include "model/capacity.h"

#include <algorithm>

namespace bulkhead {

Resources ChargeFor(const Resources& size) {
  const uint32_t vmm_mib = size.memory_mib > 0 ? kVmmOverheadMib : 0;
  return {size.vcpus, size.memory_mib + vmm_mib + size.buffer_mib, size.disk_mib};
}

Resources CapacityOf(const Config::Worker& worker) {
  const auto times = [](uint64_t amount, uint64_t factor) {
    return static_cast<uint32_t>(std::min<uint64_t>(amount * factor, UINT32_MAX));
  };
  const uint32_t disk_mib =
      worker.disk_mib() > 0 ? times(worker.disk_mib(), worker.disk_overcommit()) : UINT32_MAX;
  // However small its disk is, a worker can run one job: most write next to nothing.
  return {times(worker.cores(), worker.cpu_overcommit()), worker.memory_mib(),
          std::max(disk_mib, worker.vm_disk_mib())};
}

Resources LargestIn(const Resources& free, uint32_t host_disk_mib) {
  const Resources net = free - Resources{.memory_mib = kVmmOverheadMib};
  return {std::min(net.vcpus, kLargestMachine.vcpus),
          std::min(net.memory_mib / 2 * 2, kLargestMachine.memory_mib),
          std::min({net.disk_mib, host_disk_mib, kLargestMachine.disk_mib})};
}

uint32_t JobLimit(const Config::Worker& worker) {
  return std::min(worker.max_jobs(), ChargeFor(DefaultSize(worker)).TimesIn(CapacityOf(worker)));
}

}  // namespace bulkhead
