#include "worker/machines/machines.h"

#include <algorithm>

#include "base/text/text.h"

namespace bulkhead {

Task<Machines::Provided> Machines::FromTemplate(Admission::Reserved reservation, std::string pinned,
                                                Resources size) {
  size = size.Or(co_await pools_.OwnSize(reservation->tenant(), pinned));
  reservation->Resize(size);
  SlotPool::Taken slot = co_await pools_.Take(reservation->tenant(), pinned, size);
  slot.machine->Assign(backend(), std::move(reservation));
  co_return Provided{std::move(slot.machine), slot.hit};
}

Task<std::unique_ptr<Machine>> Machines::FromSnapshot(Admission::Reserved reservation,
                                                      const SnapshotRecord& record) {
  Backend& maker = BackendOf(record);
  reservation->Resize(reservation->size() + (SizeOf(record.needs()) - reservation->size()));
  std::unique_ptr<Machine> machine = co_await maker.Restore(reservation->tenant(), record);
  machine->Assign(maker, std::move(reservation));
  co_return machine;
}

Task<std::unique_ptr<Machine>> Machines::Boot(Admission::Reserved reservation,
                                              const Blueprint& blueprint, TemporaryFolder folder) {
  std::unique_ptr<Machine> machine = co_await backend().Boot(blueprint, std::move(folder));
  machine->Assign(backend(), std::move(reservation));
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
