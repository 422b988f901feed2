#include "api/system.h"

#include "base/crypto.h"

namespace bulkhead {

Task<> System::AddTenant(const Tenant& tenant) {
  co_await store.sandboxes.records(tenant).Ensure();
  co_await snapshots.AddTenant(tenant);
  co_await templates.AddTenant(tenant);
  co_await store.jobs.AddTenant(tenant);
}

Task<> System::EnsureTenants() {
  co_await AddTenant(DefaultTenant());
  for (const Tenant& tenant : co_await store.jobs.queue().Tenants())
    co_await templates.AddTenant(tenant);
}

Task<Caller> System::Authenticate(std::string_view key) {
  if (key.empty()) {
    Fail(Code::kUnauthenticated, "send an API key, as the header `Authorization: Bearer KEY`");
  }
  if (EqualInConstantTime(key, config.api().admin_key())) co_return Caller{DefaultTenant(), true};
  const std::optional<ApiKey> known = co_await store.keys.Authenticate(key);
  if (!known) Fail(Code::kUnauthenticated, "the API key is unknown or revoked");
  co_return Caller{Tenant(known->tenant()), known->admin()};
}

}  // namespace bulkhead
