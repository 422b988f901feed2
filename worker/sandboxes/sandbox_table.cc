#include "worker/sandboxes/sandbox_table.h"

#include "base/log.h"

namespace bulkhead {

std::shared_ptr<RunningSandbox> SandboxTable::Find(const SandboxKey& key) const {
  if (const auto found = residents_.find(key); found != residents_.end()) return found->second;
  Fail(Code::kUnavailable, "sandbox {} is not on the worker {}", key.id.str(), worker_.name());
}

Task<std::shared_ptr<RunningSandbox>> SandboxTable::Adopt(const SandboxKey& key,
                                                          const SandboxOrder::Adopt& how) {
  if (residents_.contains(key)) {
    const std::shared_ptr<RunningSandbox> present = residents_.at(key);
    co_await present->Enter(
        RunningSandbox::Errand::kOther);  // Waits for whoever is adopting or pausing it.
    co_return present;
  }
  if (closed_) FailForRoom();
  const auto resident = residents_[key] = std::make_shared<RunningSandbox>(context_, worker_, key);
  context_.changed.Notify();
  if (const auto error = co_await Failure(resident->MoveIn(how))) {
    Forget(key, resident);
    throw Error(*error);
  }
  tending_.Spawn([this, key, resident]() -> Task<> {
    co_await resident->Tend();
    Forget(key, resident);
  });
  tending_.Spawn(Discard(Failure(resident->ExpectSave())));
  co_return resident;
}

Task<RunningSandbox::Visit> SandboxTable::Enter(const SandboxKey& key) {
  const std::shared_ptr<RunningSandbox> resident = co_await Adopt(key, {});
  co_return co_await resident->Enter(RunningSandbox::Errand::kProgram);
}

Task<RunningSandbox::Visit> SandboxTable::Inspect(const Tenant& tenant,
                                                  const std::string& snapshot_id) {
  Sandbox by_id;
  by_id.set_snapshot_id(snapshot_id);
  const SnapshotRecord record = co_await context_.catalog.GetHead(tenant, by_id);
  if (closed_ || !context_.room.Fits(record.needs().memory_mib())) FailForRoom();
  const auto presence = std::make_shared<Admission::Reservation>(
      context_.room.Reserve(tenant, record.needs().memory_mib()));
  co_return RunningSandbox::Visit{
      co_await context_.machines.FromSnapshot(tenant, record), {}, presence};
}

Task<> SandboxTable::Evacuate(Time deadline) {
  closed_ = true;
  const auto evacuate = [deadline](SandboxKey key,
                                   std::shared_ptr<RunningSandbox> resident) -> Task<> {
    const auto error = co_await Failure(resident->Evacuate(deadline));
    if (error)
      LogWarning("cannot pause a sandbox", {{"sandbox", key.id.str()}, {"error", error->what()}});
  };
  std::vector<Task<>> pauses;
  pauses.reserve(residents_.size());
  for (const auto& [key, resident] : residents_) pauses.push_back(evacuate(key, resident));
  co_await All(std::move(pauses));
}

void SandboxTable::FailForRoom() const {
  Fail(Code::kUnavailable, "the worker {} has no room", worker_.name());
}

void SandboxTable::Forget(const SandboxKey& key, const std::shared_ptr<RunningSandbox>& resident) {
  if (const auto found = residents_.find(key);
      found != residents_.end() && found->second == resident)
    residents_.erase(found);
  context_.changed.Notify();
}

}  // namespace bulkhead
