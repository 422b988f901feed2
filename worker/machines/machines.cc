#include "worker/machines/machines.h"

#include <algorithm>

#include "base/text/text.h"

namespace bulkhead {

Task<Machines::Provided> Machines::FromTemplate(const Tenant& tenant, const std::string& pinned) {
  SlotPool::Taken slot = co_await pools_.Take(tenant, pinned);
  slot.machine->Assign(backend());
  co_return Provided{std::move(slot.machine), slot.hit};
}

Task<std::unique_ptr<Machine>> Machines::FromSnapshot(const Tenant& tenant,
                                                      const SnapshotRecord& record) {
  Backend& maker = BackendOf(record);
  std::unique_ptr<Machine> machine = co_await maker.Restore(tenant, record);
  machine->Assign(maker);
  co_return machine;
}

std::vector<std::string> Machines::Fingerprints() const {
  std::vector<std::string> all;
  for (const auto& each : backends_)
    std::ranges::move(each->identity().fingerprints, std::back_inserter(all));
  return all;
}

Backend& Machines::BackendOf(const SnapshotRecord& record) const {
  for (const auto& each : backends_) {
    if (std::ranges::count(each->identity().fingerprints, record.needs().vmm()) > 0) return *each;
  }
  Fail(Code::kConflict,
       "snapshot {} was made by {}, but this host has {}. It can be booted from its disk alone, "
       "with `bulkhead sandbox resume --disk-only`",
       record.snapshot().id(), record.needs().vmm(), backend().identity().fingerprints.back());
}

}  // namespace bulkhead
