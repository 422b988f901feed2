// A worker runs its VMs only while it holds its lease. Leases are in JetStream, so they outlast a
// restart of NATS and the loss of Redis, and expire by the servers' clocks alone.
//
// This is how they look to others; held_lease.h is the worker's side.
#pragma once

#include "schemas/store.pb.h"
#include "store/jetstream/bucket.h"

namespace bulkhead {

class Leases {
 public:
  static constexpr Duration kTerm = 15s;
  static constexpr Duration kRenewalInterval = 2s;

  explicit Leases(JetStream& jetstream)
      : bucket_(jetstream, "leases", kTerm), replicated_(jetstream.replicated()) {}

  Task<> Ensure() { return bucket_.Ensure(); }

  // Nothing unless this instance holds it now.
  Task<std::optional<WorkerLease>> Find(const WorkerId& worker);
  // False only once its work may be given to others. While NATS is out, every lease expires, so an
  // expired one counts as held until we have been able to write for long enough to renew it.
  Task<bool> IsHeld(const WorkerId& worker);

  // Writes as often as a worker would, which IsHeld needs of a process that holds no lease. Until
  // it is cancelled.
  Task<> KeepProbing();
  // Why the last probe or renewal failed, or nothing.
  const std::string& write_failure() const { return write_failure_; }

 private:
  friend class HeldLease;

  Task<std::optional<Versioned<WorkerLease>>> Read(const WorkerId& worker);
  Task<uint64_t> Write(const std::string& key, const WorkerLease& lease,
                       std::optional<uint64_t> expected = {});
  bool InOutage() const;
  bool WorkersHaveHadTime() const;

  Bucket<WorkerLease> bucket_;
  bool replicated_;
  WallTime last_write_;  // By the clock that leases expire by: it runs on while the host sleeps.
  Time writable_since_;
  std::string write_failure_;
};

}  // namespace bulkhead
