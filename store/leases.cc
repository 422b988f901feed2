#include "store/leases.h"

namespace bulkhead {
namespace {

// Counted from before the request that renewed it, and with a margin to stop the VMs in.
constexpr Duration kTrusted = Leases::kTerm - 3s;

}  // namespace

Task<> Leases::Acquire(const WorkerId& worker, WorkerLease lease) {
  const Time asked = Now();
  lease.set_instance(worker.instance());
  co_await bucket_.Put(worker.name(), lease);
  trusted_until_ = asked + kTrusted;
}

Task<> Leases::Hold(const WorkerId& worker) {
  for (;;) {
    co_await Sleep(kTerm / 10);
    const Time asked = Now();
    if (asked >= trusted_until_) co_return;
    std::optional<bool> held;
    const auto error = co_await Failure(
        WithDeadline(trusted_until_ - asked, "renewal", StoreResult(Renew(worker), held)));
    if (error) continue;
    if (!*held) co_return;
    trusted_until_ = asked + kTrusted;
  }
}

Task<bool> Leases::Renew(const WorkerId& worker) {
  const auto lease = co_await bucket_.Get(worker.name());
  if (!lease || lease->value.instance() != worker.instance()) co_return false;
  co_await bucket_.Put(worker.name(), lease->value, lease->revision);
  co_return true;
}

Task<> Leases::Release(const WorkerId& worker) {
  const auto lease = co_await bucket_.Get(worker.name());
  if (lease && lease->value.instance() == worker.instance()) {
    co_await bucket_.Put(worker.name(), WorkerLease(), lease->revision);
  }
}

Task<std::optional<WorkerLease>> Leases::Find(const WorkerId& worker) {
  const auto lease = co_await bucket_.Get(worker.name());
  if (!lease || lease->value.instance() != worker.instance()) co_return std::nullopt;
  co_return lease->value;
}

}  // namespace bulkhead
