// The right to run the VM of one job or sandbox.
//
// It lasts as long as a term of the worker's lease. For the next term it must be proved again, by a
// compare-and-set on the job's or sandbox's record. Whoever would take the work away does that
// too, so only one of the two succeeds.
#pragma once

#include "store/records/held_lease.h"

namespace bulkhead {

class Ownership {
 public:
  explicit Ownership(HeldLease& lease) : lease_(lease), term_(lease.term()) {}

  // The gateway cuts the VM off at this time, unless it hears of a later one.
  Time until() const { return term_ == lease_.term() ? lease_.trusted_until() : Time(); }
  bool valid() const { return Now() < until(); }

  Task<> WaitForLapse() { return lease_.WaitForEndOf(term_); }

  // `write` is the compare-and-set, and throws if the work is another's. If the lease lapses again
  // meanwhile, it proves nothing.
  Task<> Prove(Task<> write) {
    co_await lease_.WaitUntilValid();
    const uint64_t term = lease_.term();
    co_await write;
    term_ = term;
  }

 private:
  HeldLease& lease_;
  uint64_t term_;
};

}  // namespace bulkhead
