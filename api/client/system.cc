#include "api/client/system.h"

namespace bulkhead {

Task<> System::Open() {
  co_await store.jobs.AddTenant(DefaultTenant());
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
