// A user id, and the group id of the same number, that no other VM on this host has.
#pragma once

#include "base/io/files.h"

namespace bulkhead {

struct UserRange {
  // Throws unless the ids are all valid and none is root's.
  UserRange(uint32_t first_id, uint32_t id_count);

  uid_t first;
  uint32_t count;
};

// It is a lock on one byte of a file that all workers share, so the kernel frees it after a crash.
class VmUser {
 public:
  // Throws kExhausted if the whole range is taken.
  explicit VmUser(const UserRange& range, const Path& ledger = "/run/bulkhead-users.lock");

  uid_t id() const { return id_; }

 private:
  Fd lock_;
  uid_t id_ = 0;
};

}  // namespace bulkhead
