#include "warmpool/search.h"

namespace bulkhead {

VmWanted WantedFor(const VmPurpose& purpose) {
  VmWanted wanted{.pinned_template = purpose.pinned_template, .memory_mib = purpose.memory_mib};
  const SandboxRecord* sandbox = purpose.sandbox;
  const bool has_its_share = sandbox && (sandbox->has_worker() || sandbox->resume_wanted());
  if (!has_its_share) {
    wanted.tenant = purpose.tenant;
    wanted.quota = purpose.quota;
  }
  if (purpose.snapshot) {
    const SnapshotNeeds& needs = purpose.snapshot->needs();
    wanted.pinned_template = needs.template_();
    wanted.memory_mib = needs.memory_mib();
    wanted.vmm = needs.vmm();
    wanted.near = purpose.snapshot->made_on();
  }
  return wanted;
}

Task<std::optional<Claim>> Search::Try(uint32_t spare) {
  // Long enough for every worker to announce itself to a Redis that was emptied.
  constexpr Duration kRollCall = 3s;
  std::variant<Claim, NoClaim> outcome = co_await registry_.TryClaim(wanted_, spare);
  if (auto* claim = std::get_if<Claim>(&outcome)) co_return std::move(*claim);
  const NoClaim obstacle = std::get<NoClaim>(outcome);
  if (std::exchange(obstacle_, obstacle) != obstacle) obstacle_since_ = Now();

  if (obstacle == NoClaim::kLargerThanQuota) {
    Fail(Code::kInvalidArgument, "the VM needs more memory than the tenant's quota of {} MiB",
         wanted_.quota.max_memory_mib());
  }
  if (obstacle == NoClaim::kNoCompatibleWorker && Now() - obstacle_since_ > kRollCall) {
    Fail(Code::kConflict,
         "the snapshot was made by {}, which no worker has. It can be booted from its disk alone, "
         "with `bulkhead sandbox resume --disk-only`",
         wanted_.vmm);
  }
  co_return std::nullopt;
}

}  // namespace bulkhead
