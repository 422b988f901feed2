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
  Task<> Resume(const SandboxKey& key, const WorkerRequest& request);
  // A copy of the snapshot, with no network, that counts against the worker's room.
  Task<RunningSandbox::Visit> Inspect(const Tenant& tenant, const std::string& snapshot_id);

  // Pauses each once its programs have ended or `deadline` has come.
  Task<> Evacuate(Time deadline);

  size_t size() const { return running_.size(); }

 private:
  void Forget(const SandboxKey& key, const std::shared_ptr<RunningSandbox>& sandbox);

  const WorkerContext& context_;
  const WorkerId worker_;
  std::map<SandboxKey, std::shared_ptr<RunningSandbox>> running_;

  TaskSet tending_;
};

}  // namespace bulkhead
