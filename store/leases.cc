#include "store/leases.h"

namespace bulkhead {

Task<> Leases::Acquire(const WorkerId& worker) {
  WorkerLease lease;
  lease.set_instance(worker.instance());
  co_await bucket_.Put(worker.name(), lease);
}

Task<> Leases::Hold(const WorkerId& worker) {
  // Counted from before the request that renewed it, and with a margin to stop the VMs in.
  constexpr Duration kTrusted = kTerm - 3s;
  for (Time renewed = Now();;) {
    co_await Sleep(kTerm / 10);
    const Time asked = Now();
    if (asked - renewed >= kTrusted) co_return;
    std::optional<bool> held;
    const auto error = co_await Failure(
        WithDeadline(renewed + kTrusted - asked, "renewal", StoreResult(Renew(worker), held)));
    if (error) continue;
    if (!*held) co_return;
    renewed = asked;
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

Task<bool> Leases::IsHeld(const WorkerId& worker) {
  const auto lease = co_await bucket_.Get(worker.name());
  co_return lease && lease->value.instance() == worker.instance();
}

}  // namespace bulkhead
