#include "store/records/storage_usage.h"

#include "base/async/combinators.h"
#include "model/quota.h"

namespace bulkhead {

bool StorageUsage::IsLimited(const Tenant& tenant) const {
  return quotas_.Of(tenant).max_stored_mib() > 0;
}

Task<std::optional<uint64_t>> StorageUsage::Of(const Tenant& tenant) {
  const auto record = co_await Read(tenant);
  co_return record->has_counted() ? std::optional(record->counted() + record->added())
                                  : std::nullopt;
}

Task<> StorageUsage::Add(Tenant tenant, uint64_t bytes) {
  const auto add = [&]() -> Task<> {
    co_await records_.Update(tenant.str(), co_await Read(tenant), [&](UsageRecord& record) {
      record.set_added(record.added() + bytes);
      return true;
    });
  };
  if (IsLimited(tenant)) co_await Failure(add());
}

Task<uint64_t> StorageUsage::Recount(const Tenant& tenant, Task<uint64_t> count) {
  const auto before = co_await Read(tenant);
  const uint64_t bytes = co_await count;
  co_await records_.Update(tenant.str(), before, [&](UsageRecord& record) {
    if (record.counts() != before->counts()) return false;  // Another was quicker.
    record.set_counts(record.counts() + 1);
    record.set_counted(bytes);
    record.set_added(record.added() - before->added());
    return true;
  });
  co_return bytes;
}

Task<> StorageUsage::Forget(const Tenant& tenant) {
  if (const auto record = co_await records_.Get(tenant.str()))
    co_await records_.Erase(record->revision);
}

Task<Versioned<UsageRecord>> StorageUsage::Read(const Tenant& tenant) {
  co_return co_await records_.GetOrEmpty(tenant.str());
}

}  // namespace bulkhead
