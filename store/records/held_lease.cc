#include "store/records/held_lease.h"

#include "base/async/task_set.h"

namespace bulkhead {
namespace {

// Counted from before the request that renewed it, and with a margin to stop the VMs in.
constexpr Duration kTrusted = Leases::kTerm - 3s;

}  // namespace

// By compare-and-set, or the earlier instance's renewal could land on top of it.
Task<> HeldLease::Acquire(const WorkerId& worker, WorkerLease lease) {
  worker_ = worker;
  lease_ = std::move(lease);
  lease_.set_instance(worker.instance());
  revision_ = 0;
  trusted_until_ = {};
  for (uint64_t revision = 0; !co_await WriteOver(revision);) {
    const auto stored = co_await leases_.Read(worker_);
    revision = stored ? stored->revision : 0;
  }
}

// A cluster drops requests while it elects a leader, which takes most of the term. So a renewal
// that is overdue is joined by others, and the first to get through counts.
Task<> HeldLease::Keep() {
  Event superseded;
  TaskSet renewals;
  const auto due = [this] { return trusted_until_ - kTrusted + Leases::kRenewalInterval; };
  while (!co_await Within(std::max(due() - Now(), Leases::kRenewalInterval / 4), superseded.Wait()))
    if (Now() >= due()) renewals.Spawn(Discard(Failure(Renew(superseded))));
}

// It usually reads nothing, since a cluster sheds reads when it has too many.
Task<> HeldLease::Renew(Event& superseded) {
  if (co_await WriteOver(revision_)) co_return;
  const auto stored = co_await leases_.Read(worker_);
  const bool ours = stored && stored->value.instance() == worker_.instance();
  if (!ours) {
    trusted_until_ = {};
    changed_.Notify();
    if (stored) co_return superseded.Set();
  }
  co_await WriteOver(ours ? stored->revision : 0);
}

Task<bool> HeldLease::WriteOver(uint64_t revision) {
  const Time asked = Now();
  try {
    revision_ = co_await leases_.Write(worker_.name(), lease_, revision);
  } catch (const Error& error) {
    if (error.code() != Code::kConflict) throw;
    co_return false;
  }
  if (!valid()) ++term_;
  trusted_until_ = std::max(trusted_until_, asked + kTrusted);
  changed_.Notify();
  co_return true;
}

Task<> HeldLease::Release() {
  const auto stored = co_await leases_.Read(worker_);
  if (!stored) co_return;
  // The last renewal may still be on its way.
  co_await leases_.bucket_.Update(worker_.name(), *stored, [this](WorkerLease& lease) {
    return std::exchange(lease, {}).instance() == worker_.instance();
  });
}

Task<> HeldLease::WaitUntilValid() {
  while (!valid()) co_await changed_.Wait();
}

Task<> HeldLease::WaitForEndOf(uint64_t term) {
  // Not Within(…, changed_), whose alarm would wake every other waiter.
  while (term == term_ && valid()) {
    const auto changed = [this]() -> Task<> { co_await changed_.Wait(); };
    co_await Within(trusted_until_ - Now(), changed());
  }
}

}  // namespace bulkhead
