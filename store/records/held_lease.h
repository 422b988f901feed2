// A worker's own lease.
//
// If it cannot be renewed it lapses, a while before anyone else can see that it has expired. The
// worker takes it up again once NATS is back, in a new term. Meanwhile others may have taken some
// of its work, so it must prove each piece its own again; see worker/machines/ownership.h.
#pragma once

#include "store/records/leases.h"

namespace bulkhead {

class HeldLease {
 public:
  explicit HeldLease(Leases& leases) : leases_(leases) {}

  // Takes the lease of the worker's name from any earlier instance.
  Task<> Acquire(const WorkerId& worker, WorkerLease lease = {});
  // Renews it, through any outage, until another instance has taken the name.
  Task<> Keep();
  // So that nobody waits for it to expire.
  Task<> Release();

  // Until when it may be relied on, if it is not renewed.
  Time trusted_until() const { return trusted_until_; }
  bool valid() const { return Now() < trusted_until_; }
  // Counts the times that it has become valid.
  uint64_t term() const { return term_; }
  Task<> WaitUntilValid();
  Task<> WaitForEndOf(uint64_t term);

 private:
  Task<> Renew(Event& superseded);
  // Whether the stored lease had that revision.
  Task<bool> WriteOver(uint64_t revision);

  Leases& leases_;
  WorkerId worker_;
  WorkerLease lease_;
  uint64_t revision_ = 0;
  uint64_t term_ = 0;
  Time trusted_until_;
  Signal changed_;
};

}  // namespace bulkhead
