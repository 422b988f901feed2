#include "worker/sandboxes/sandbox_table.h"

#include "base/log.h"

namespace bulkhead {

std::shared_ptr<RunningSandbox> SandboxTable::Find(const SandboxKey& key) const {
  if (const auto found = running_.find(key); found != running_.end()) return found->second;
  Fail(Code::kUnavailable, "sandbox {} is not on the worker {}", key.id.str(), worker_.name());
}

Task<> SandboxTable::Resume(const SandboxKey& key, const WorkerRequest& request) {
  if (running_.contains(key)) {
    const std::shared_ptr<RunningSandbox> present = running_.at(key);
    co_await present->Enter(
        RunningSandbox::Access::kOther);  // Waits for whoever resumes or pauses it.
    if (request.resume().reboot())
      Fail(Code::kUnavailable, "sandbox {} was resumed meanwhile", key.id.str());
    co_return;
  }
  const auto sandbox = running_[key] = std::make_shared<RunningSandbox>(context_, worker_, key);
  context_.changed.Notify();
  if (const auto error = co_await Failure(sandbox->Start(request))) {
    Forget(key, sandbox);
    throw Error(*error);
  }
  tending_.Spawn([this, key, sandbox]() -> Task<> {
    co_await sandbox->Tend();
    Forget(key, sandbox);
  });
  tending_.Spawn(Discard(Failure(sandbox->ExpectSave())));
}

Task<RunningSandbox::Visit> SandboxTable::Inspect(const Tenant& tenant,
                                                  const std::string& snapshot_id) {
  Sandbox by_id;
  by_id.set_snapshot_id(snapshot_id);
  const SnapshotRecord record = co_await context_.catalog.GetHead(tenant, by_id);
  Admission::Reserved reservation = context_.admission.Admit(tenant, SizeOf(record.needs()));
  co_return RunningSandbox::Visit{
      co_await context_.machines.FromSnapshot(std::move(reservation), record)};
}

Task<> SandboxTable::Evacuate(Time deadline) {
  const auto evacuate = [deadline](SandboxKey key,
                                   std::shared_ptr<RunningSandbox> sandbox) -> Task<> {
    const auto error = co_await Failure(sandbox->Evacuate(deadline));
    if (error)
      LogWarning("cannot pause a sandbox", {{"sandbox", key.id.str()}, {"error", error->what()}});
  };
  std::vector<Task<>> pauses;
  pauses.reserve(running_.size());
  for (const auto& [key, sandbox] : running_) pauses.push_back(evacuate(key, sandbox));
  co_await All(std::move(pauses));
}

void SandboxTable::Forget(const SandboxKey& key, const std::shared_ptr<RunningSandbox>& sandbox) {
  if (const auto found = running_.find(key); found != running_.end() && found->second == sandbox)
    running_.erase(found);
  context_.changed.Notify();
}

}  // namespace bulkhead
