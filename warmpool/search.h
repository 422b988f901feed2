// Repeated tries to claim a place for one VM, which end in an error once there is no hope.
#pragma once

#include <optional>

#include "base/error.h"
#include "schemas/sandbox_store.pb.h"
#include "warmpool/registry.h"

namespace bulkhead {

// What a VM is asked for.
struct VmPurpose {
  std::string tenant;
  Config::Quota quota;
  std::string pinned_template;
  uint32_t memory_mib = 0;
  const SandboxRecord* sandbox = nullptr;    // The one that is to run in it, if any.
  const SnapshotRecord* snapshot = nullptr;  // What it is restored from, in place of the template.
};

// A sandbox that runs, or that only moves to another worker, has its share of the quota already.
VmWanted WantedFor(const VmPurpose& purpose);

class Search {
 public:
  Search(Registry& registry, VmWanted wanted) : registry_(registry), wanted_(std::move(wanted)) {}

  // Throws kConflict if no worker can restore the snapshot, and kInvalidArgument if the VM alone is
  // over the quota.
  Task<std::optional<Claim>> Try(uint32_t spare = 0);
  static bool IsHopeless(const Error& error) {
    return error.code() == Code::kConflict || error.code() == Code::kInvalidArgument;
  }

  const VmWanted& wanted() const { return wanted_; }
  // Why the last try failed, if not for want of room.
  bool quota_used_up() const { return obstacle_ == NoClaim::kQuotaUsedUp; }

 private:
  Registry& registry_;
  const VmWanted wanted_;
  NoClaim obstacle_ = NoClaim::kNoRoom;
  Time obstacle_since_ = Now();
};

}  // namespace bulkhead
