// A worker owns its VMs only while it holds its lease. Leases are in JetStream, so they outlast a
// restart of NATS and the loss of Redis, and expire by the servers' clocks alone.
#pragma once

#include "schemas/store.pb.h"
#include "store/bucket.h"

namespace bulkhead {

class Leases {
 public:
  static constexpr Duration kTerm = 15s;

  explicit Leases(JetStream& jetstream)
      : bucket_(jetstream, "leases"), replicated_(jetstream.replicated()) {}

  Task<> Ensure() { return bucket_.Ensure(kTerm); }

  // Takes the lease of the worker's name from any earlier instance.
  Task<> Acquire(const WorkerId& worker, WorkerLease lease = {});
  // Renews it until it is lost, and ends then: before anyone else can see that it has expired.
  Task<> Hold(const WorkerId& worker);
  // So that nobody waits for it to expire.
  Task<> Release(const WorkerId& worker);
  // Nothing unless this instance holds it.
  Task<std::optional<WorkerLease>> Find(const WorkerId& worker);
  Task<bool> IsHeld(const WorkerId& worker) { co_return (co_await Find(worker)).has_value(); }
  // Until when the lease that was acquired here may be relied on, if it is not renewed.
  Time trusted_until() const { return trusted_until_; }

 private:
  Task<std::optional<Versioned<WorkerLease>>> Read(const WorkerId& worker);
  Task<> Renew(const WorkerId& worker, Event& lost);

  Bucket<WorkerLease> bucket_;
  bool replicated_;
  Time trusted_until_;
};

}  // namespace bulkhead
