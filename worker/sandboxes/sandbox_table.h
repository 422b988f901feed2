// The sandboxes that a worker runs. Destroying it kills them all.
#pragma once

#include "worker/sandboxes/running_sandbox.h"

namespace bulkhead {

class SandboxTable {
 public:
  SandboxTable(const WorkerContext& context, WorkerId worker)
      : context_(context), worker_(std::move(worker)) {}

  // These throw kUnavailable if the sandbox is elsewhere, or there is no room for it.
  std::shared_ptr<RunningSandbox> Find(const SandboxKey& key) const;
  Task<std::shared_ptr<RunningSandbox>> Adopt(const SandboxKey& key,
                                              const SandboxOrder::Adopt& how);
  // Wakes it if it is paused.
  Task<RunningSandbox::Visit> Enter(const SandboxKey& key);
  // A copy of the snapshot, with no network, that counts against the worker's room.
  Task<RunningSandbox::Visit> Inspect(const Tenant& tenant, const std::string& snapshot_id);

  // Pauses each once its programs have ended or `deadline` has come, and takes no more.
  Task<> Evacuate(Time deadline);

  size_t size() const { return residents_.size(); }

 private:
  [[noreturn]] void FailForRoom() const;
  void Forget(const SandboxKey& key, const std::shared_ptr<RunningSandbox>& resident);

  const WorkerContext& context_;
  const WorkerId worker_;
  std::map<SandboxKey, std::shared_ptr<RunningSandbox>> residents_;
  bool closed_ = false;
  TaskSet tending_;
};

}  // namespace bulkhead
