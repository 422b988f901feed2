// How much each tenant with a storage quota has stored: what was last counted in the blob store,
// and what writers have reported since. Removals show at the next count.
#pragma once

#include "model/names.h"
#include "model/quota.h"
#include "schemas/config.pb.h"
#include "schemas/store.pb.h"
#include "store/jetstream/bucket.h"

namespace bulkhead {

class StorageUsage {
 public:
  StorageUsage(JetStream& jetstream, const Quotas& quotas)
      : records_(jetstream, "usage"), quotas_(quotas) {}

  Task<> EnsureIfPresent() { return records_.EnsureIfPresent(); }
  bool IsLimited(const Tenant& tenant) const;

  // Nothing if it was never counted.
  Task<std::optional<uint64_t>> Of(const Tenant& tenant);
  // It does not fail, since the next count makes up for it.
  Task<> Add(Tenant tenant, uint64_t bytes);
  Task<uint64_t> Recount(const Tenant& tenant, Task<uint64_t> count);

  // For a tenant that has had no quota for a while, or is deleted.
  Task<> Forget(const Tenant& tenant);

 private:
  Task<Versioned<UsageRecord>> Read(const Tenant& tenant);

  Bucket<UsageRecord> records_;
  const Quotas& quotas_;
};

}  // namespace bulkhead
