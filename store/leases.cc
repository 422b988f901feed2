#include "store/leases.h"

#include "base/async/task_set.h"

namespace bulkhead {
namespace {

// Counted from before the request that renewed it, and with a margin to stop the VMs in.
constexpr Duration kTrusted = Leases::kTerm - 3s;
constexpr Duration kRenewalInterval = Leases::kTerm / 10;

// No worker's name has a dot.
constexpr const char* kBarrierKey = "read.barrier";

}  // namespace

Task<> Leases::Acquire(const WorkerId& worker, WorkerLease lease) {
  const Time asked = Now();
  lease.set_instance(worker.instance());
  // By compare-and-set, or the earlier instance's renewal could land on top of it.
  co_await bucket_.Update(worker.name(), {}, [&](WorkerLease& stored) {
    stored = lease;
    return true;
  });
  trusted_until_ = asked + kTrusted;
}

// A cluster drops requests while it elects a leader, which takes most of the term. So a renewal
// that is overdue is joined by others, and the first to get through counts.
Task<> Leases::Hold(const WorkerId& worker) {
  Event lost;
  TaskSet renewals;
  for (;;) {
    const Time due = trusted_until_ - kTrusted + kRenewalInterval;
    const Time next = std::min(std::max(due, Now() + kRenewalInterval / 3), trusted_until_);
    if (co_await Within(std::max<Duration>(next - Now(), 0s), lost.Wait())) co_return;
    if (Now() >= trusted_until_) co_return;
    const bool renewed_meanwhile = trusted_until_ - kTrusted + kRenewalInterval > due;
    if (!renewed_meanwhile) renewals.Spawn(Discard(Failure(Renew(worker, lost))));
  }
}

Task<> Leases::Renew(const WorkerId& worker, Event& lost) {
  const Time asked = Now();
  const auto lease = co_await Read(worker);
  if (!lease) co_return lost.Set();
  co_await bucket_.Put(worker.name(), lease->value, lease->revision);
  if (Now() < trusted_until_) trusted_until_ = std::max(trusted_until_, asked + kTrusted);
}

Task<> Leases::Release(const WorkerId& worker) {
  const auto lease = co_await Read(worker);
  if (!lease) co_return;
  // The last renewal may still be on its way.
  co_await bucket_.Update(worker.name(), *lease, [&](WorkerLease& stored) {
    return std::exchange(stored, {}).instance() == worker.instance();
  });
}

Task<std::optional<WorkerLease>> Leases::Find(const WorkerId& worker) {
  const auto lease = co_await Read(worker);
  if (!lease) co_return std::nullopt;
  co_return lease->value;
}

// A leader that is cut off answers reads for up to 20 s, and expires its copy of a lease that is
// being renewed elsewhere. It cannot commit a write, so a lease is gone only if it still is after
// one.
Task<std::optional<Versioned<WorkerLease>>> Leases::Read(const WorkerId& worker) {
  for (bool certain = !replicated_;; certain = true) {
    auto lease = co_await bucket_.Get(worker.name());
    if (lease && lease->value.instance() == worker.instance()) co_return lease;
    if (certain) co_return std::nullopt;
    co_await bucket_.Put(kBarrierKey, WorkerLease());
  }
}

}  // namespace bulkhead
