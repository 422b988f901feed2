#include "worker/machines/machines.h"

#include "base/async/combinators.h"
#include "worker/programs/guest_request.h"

namespace bulkhead {
namespace {

Task<> MountInGuest(Machine& machine, Mounts mounts) {
  machine.mounts = std::move(mounts);
  guest::Request request;
  for (const MountedVolume& volume : machine.mounts.volumes) {
    guest::MountVolumes::Drive& drive = *request.mutable_mount_volumes()->add_drives();
    *drive.mutable_mount() = volume.mount();
    drive.set_label(LabelOf(FromBytes<ChunkRef>(volume.content().disk())));
  }
  const auto mount = [&]() -> Task<> { co_await NextEvent(*co_await machine.Open(request)); };
  co_await WithDeadline(2min, "mounting the volumes", mount());
}

}  // namespace

Task<Machines::Provided> Machines::FromTemplate(Admission::Reserved reservation, std::string pinned,
                                                Resources size, bool needs_microvm, Mounts mounts,
                                                Interpreter interpreter) {
  const Pools::Key key =
      co_await pools_.KeyFor(reservation->tenant(), std::move(pinned), size, needs_microvm);
  reservation->Resize(key.size);
  SlotPool::Taken slot =
      co_await pools_.Take(reservation->tenant(), key, mounts.files(), interpreter);
  slot.machine->Assign(*key.backend, std::move(reservation));
  if (!mounts.empty()) co_await MountInGuest(*slot.machine, std::move(mounts));
  co_return Provided{std::move(slot.machine), slot.hit};
}

Task<std::unique_ptr<Machine>> Machines::FromSnapshot(Admission::Reserved reservation,
                                                      const SnapshotRecord& record, Mounts fresh) {
  Backend& maker = backends_.ForRestore(record);
  reservation->Resize(reservation->size() + (SizeOf(record.needs()) - reservation->size()));
  Mounts mounted = co_await mounts_.Reopen(reservation->tenant(), record);
  std::unique_ptr<Machine> machine = co_await maker.Restore(
      reservation->tenant(), record, (fresh.empty() ? mounted : fresh).files());
  machine->Assign(maker, std::move(reservation));
  machine->mounts = std::move(mounted);
  if (!fresh.empty()) co_await MountInGuest(*machine, std::move(fresh));
  co_return machine;
}

Task<SnapshotRecord> Machines::Reboot(const SandboxKey& owner, const SnapshotRecord& record,
                                      Resources size) {
  const Mounts mounted = co_await mounts_.Reopen(owner.tenant, record);
  co_return co_await backends_.ForReboot(record).Reboot(owner, record, size, mounted.files());
}

Task<std::unique_ptr<Machine>> Machines::Boot(Admission::Reserved reservation,
                                              const Blueprint& blueprint, TemporaryFolder folder) {
  Backend& backend = backends_.ForNewMachine(blueprint.needs_microvm);
  std::unique_ptr<Machine> machine = co_await backend.Boot(blueprint, std::move(folder));
  machine->Assign(backend, std::move(reservation));
  co_return machine;
}

}  // namespace bulkhead
