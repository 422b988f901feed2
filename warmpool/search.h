// Repeated tries to claim a place for one VM, which end in an error once there is no hope.
#pragma once

#include <optional>

#include "base/error.h"
#include "schemas/sandbox_store.pb.h"
#include "warmpool/registry.h"

namespace bulkhead {

// Makes it a VM that is restored from this snapshot.
void WantSnapshot(const SnapshotRecord& record, VmWanted& wanted);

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
