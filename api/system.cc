#include "api/system.h"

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
  co_await directory.Open();
}

Task<std::optional<SandboxRecord>> System::FindSandbox(std::optional<Tenant> tenant,
                                                       std::string_view id) {
  if (!tenant || !SandboxId::IsValid(id)) co_return std::nullopt;
  auto found = co_await store.sandboxes.Find({*tenant, SandboxId(id)});
  if (!found) co_return std::nullopt;
  co_return std::move(found->value);
}

}  // namespace bulkhead
