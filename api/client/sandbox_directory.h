// Makes sandboxes' ids, and finds the tenant of one for requests that name none.
//
// An id is all that guards an open port, so nobody can guess one, or get one that another has had.
#pragma once

#include "base/async/task_set.h"
#include "schemas/sandbox_directory.pb.h"
#include "store/store.h"

namespace bulkhead {

class SandboxDirectory {
 public:
  explicit SandboxDirectory(Store& store) : store_(store) {}

  // From then on it is compared with the records, at once and every ten minutes. That enters the
  // sandboxes of an earlier release or of an api that died, and removes those that have gone.
  Task<> Open();
  // Waits until the first comparison is done, or throws kUnavailable.
  Task<> AwaitComplete();

  static SandboxId RandomId();
  // The same for the same key and tenant.
  Task<SandboxId> IdFor(const Tenant& tenant, const std::string& idempotency_key);

  // After the sandbox's record was made, or its tokens were rotated.
  Task<> Enter(const SandboxKey& key);
  // In one read. Nothing for an id that two tenants have had, since either might be meant.
  Task<std::optional<Tenant>> FindTenant(const SandboxId& id);

  Task<> EraseAllOf(const Tenant& tenant);

  Bucket<DirectoryEntry>& entries() { return entries_; }

 private:
  Task<> KeepComplete();
  Task<> Compare();

  Store& store_;
  Bucket<DirectoryEntry> entries_{store_.jetstream, "directory"};
  Bucket<IdSalt> salts_{store_.jetstream, "salts"};
  std::string salt_;
  Event complete_;
  TaskSet tasks_;
};

}  // namespace bulkhead
