#include "worker/backends/jail/vm_user.h"

#include <fcntl.h>

#include "base/crypto.h"
#include "base/error.h"

namespace bulkhead {

UserRange::UserRange(uint32_t first_id, uint32_t id_count) : first(first_id), count(id_count) {
  // Much software takes a user id for a signed number.
  if (first == 0 || count == 0 || uint64_t{first} + count - 1 > INT32_MAX) {
    Fail(Code::kInvalidArgument,
         "jail.first_uid and jail.uid_count must give at least one id, and all within 1 to {}",
         INT32_MAX);
  }
}

VmUser::VmUser(const UserRange& range, const Path& ledger)
    : lock_(OpenFile(ledger, O_RDWR | O_CREAT)) {
  // From anywhere, so that the search is short and an id is seldom used again soon.
  const uint64_t start = RandomNumber() % range.count;
  for (uint32_t i = 0; i < range.count; ++i) {
    id_ = range.first + (start + i) % range.count;
    const struct flock byte{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = id_, .l_len = 1};
    if (fcntl(lock_.get(), F_OFD_SETLK, &byte) == 0) return;
    if (errno != EAGAIN) FailWithErrno("reserve a user id");
  }
  Fail(Code::kExhausted, "all {} user ids for VMs are in use; raise jail.uid_count", range.count);
}

}  // namespace bulkhead
