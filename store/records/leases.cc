#include "store/records/leases.h"

namespace bulkhead {
namespace {

// No lease expires in a shorter one.
constexpr Duration kShortestOutage = Leases::kTerm / 2;
// After one, for workers to connect and renew.
constexpr Duration kTimeToComeBack = 10s;

// No worker's name has a dot.
constexpr const char* kProbeKey = "read.barrier";

}  // namespace

Task<std::optional<WorkerLease>> Leases::Find(const WorkerId& worker) {
  const auto lease = co_await Read(worker);
  if (!lease || lease->value.instance() != worker.instance()) co_return std::nullopt;
  co_return lease->value;
}

Task<bool> Leases::IsHeld(const WorkerId& worker) {
  const bool had_time = WorkersHaveHadTime();
  const auto lease = co_await Read(worker);
  if (lease) co_return lease->value.instance() == worker.instance();
  co_return !(had_time && WorkersHaveHadTime());
}

Task<> Leases::KeepProbing() {
  for (;; co_await Sleep(write_failure_.empty() ? kRenewalInterval : kRenewalInterval / 4))
    co_await Failure(Write(kProbeKey, {}));
}

// The lease of the worker's name, whoever has it. A leader that is cut off answers reads for up to
// 20 s, and expires its copy of a lease that is being renewed elsewhere. It cannot commit a write,
// so a lease is gone only if it still is after one.
Task<std::optional<Versioned<WorkerLease>>> Leases::Read(const WorkerId& worker) {
  auto lease = co_await bucket_.Get(worker.name());
  if (!replicated_ || (lease && lease->value.instance() == worker.instance())) co_return lease;
  co_await Write(kProbeKey, {});
  co_return co_await bucket_.Get(worker.name());
}

Task<uint64_t> Leases::Write(const std::string& key, const WorkerLease& lease,
                             std::optional<uint64_t> expected) {
  try {
    const uint64_t revision = co_await bucket_.Put(key, lease, expected);
    if (InOutage()) writable_since_ = Now();
    last_write_ = WallNow();
    write_failure_.clear();
    co_return revision;
  } catch (const Error& error) {
    if (error.code() != Code::kConflict) write_failure_ = error.what();
    throw;
  }
}

bool Leases::InOutage() const { return WallNow() - last_write_ >= kShortestOutage; }

bool Leases::WorkersHaveHadTime() const {
  return !InOutage() && Now() - writable_since_ >= kTimeToComeBack;
}

}  // namespace bulkhead
