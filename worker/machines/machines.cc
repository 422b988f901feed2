#include "worker/machines/machines.h"

namespace bulkhead {

Task<Machines::Provided> Machines::FromTemplate(Admission::Reserved reservation, std::string pinned,
                                                Resources size, bool needs_microvm) {
  const Pools::Key key =
      co_await pools_.KeyFor(reservation->tenant(), std::move(pinned), size, needs_microvm);
  reservation->Resize(key.size);
  SlotPool::Taken slot = co_await pools_.Take(reservation->tenant(), key);
  slot.machine->Assign(*key.backend, std::move(reservation));
  co_return Provided{std::move(slot.machine), slot.hit};
}

Task<std::unique_ptr<Machine>> Machines::FromSnapshot(Admission::Reserved reservation,
                                                      const SnapshotRecord& record) {
  Backend& maker = backends_.ForRestore(record);
  reservation->Resize(reservation->size() + (SizeOf(record.needs()) - reservation->size()));
  std::unique_ptr<Machine> machine = co_await maker.Restore(reservation->tenant(), record);
  machine->Assign(maker, std::move(reservation));
  co_return machine;
}

Task<std::unique_ptr<Machine>> Machines::Boot(Admission::Reserved reservation,
                                              const Blueprint& blueprint, TemporaryFolder folder) {
  Backend& backend = backends_.ForNewMachine(blueprint.needs_microvm);
  std::unique_ptr<Machine> machine = co_await backend.Boot(blueprint, std::move(folder));
  machine->Assign(backend, std::move(reservation));
  co_return machine;
}

}  // namespace bulkhead
