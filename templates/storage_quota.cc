#include "templates/storage_quota.h"

#include "model/quota.h"
#include "templates/tenant_data.h"

namespace bulkhead {

Task<> RequireStorageRoom(Store& store, const Tenant& tenant, uint64_t arriving) {
  store.reserve.RequireForBlobs();
  co_await RequireStorageQuota(store, tenant, arriving);
}

Task<> RequireStorageQuota(Store& store, const Tenant& tenant, uint64_t arriving) {
  const uint32_t limit_mib = store.quotas.Of(tenant).max_stored_mib();
  if (limit_mib == 0) co_return;
  std::optional<uint64_t> stored = co_await store.usage.Of(tenant);
  if (!stored) stored = co_await CountStoredBytes(store, tenant);
  if (const uint64_t stored_mib = (*stored + arriving) / 1_MiB; stored_mib >= limit_mib) {
    Fail(Code::kExhausted,
         "the tenant has stored {} MiB, and its quota is {} MiB; delete sandboxes, snapshots, "
         "templates or volumes, whose room is freed at the next collection",
         stored_mib, limit_mib);
  }
}

}  // namespace bulkhead
