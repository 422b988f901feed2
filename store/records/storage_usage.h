// How much each tenant with a storage quota has stored: what was last counted in the blob store,
// and what writers have reported since. Removals show at the next count.
#pragma once

#include "model/names.h"
#include "schemas/config.pb.h"
#include "schemas/store.pb.h"
#include "store/jetstream/bucket.h"

namespace bulkhead {

class StorageUsage {
 public:
  StorageUsage(JetStream& jetstream, const Config& config)
      : records_(jetstream, "usage"), config_(config) {}

  Task<> EnsureIfPresent() { return records_.EnsureIfPresent(); }
  bool IsLimited(const Tenant& tenant) const;

  // Nothing if it was never counted.
  Task<std::optional<uint64_t>> Of(const Tenant& tenant);
  // It does not fail, since the next count makes up for it.
  Task<> Add(Tenant tenant, uint64_t bytes);
  Task<uint64_t> Recount(const Tenant& tenant, Task<uint64_t> count);

 private:
  Task<Versioned<UsageRecord>> Read(const Tenant& tenant);

  Bucket<UsageRecord> records_;
  const Config& config_;
};

}  // namespace bulkhead
