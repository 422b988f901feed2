// The sandboxes that a worker runs. Destroying it kills them all.
#pragma once

#include "worker/resident.h"

namespace bulkhead {

class Residence {
 public:
  Residence(const WorkerMeans& means, WorkerId worker)
      : means_(means), worker_(std::move(worker)) {}

  // These throw kUnavailable if the sandbox is elsewhere, or there is no room for it.
  std::shared_ptr<Resident> Find(const SandboxKey& key) const;
  Task<std::shared_ptr<Resident>> Adopt(const SandboxKey& key, const SandboxOrder::Adopt& how);
  // Wakes it if it is paused.
  Task<Resident::Visit> Enter(const SandboxKey& key);
  // A copy of the snapshot, with no network, that counts against the worker's room.
  Task<Resident::Visit> Inspect(const Tenant& tenant, const std::string& snapshot_id);

  // Pauses each once its programs have ended or `deadline` has come, and takes no more.
  Task<> Evacuate(Time deadline);

  size_t size() const { return residents_.size(); }

 private:
  [[noreturn]] void FailForRoom() const;
  void Forget(const SandboxKey& key, const std::shared_ptr<Resident>& resident);

  const WorkerMeans& means_;
  const WorkerId worker_;
  std::map<SandboxKey, std::shared_ptr<Resident>> residents_;
  bool closed_ = false;
  TaskSet tending_;
};

}  // namespace bulkhead
