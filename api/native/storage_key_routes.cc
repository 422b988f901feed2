#include "api/listing.h"
#include "api/native/routes.h"
#include "base/log.h"
#include "templates/tenant_data.h"

namespace bulkhead {
namespace {

Task<HttpResponse> ListStorageKeys(Call& call) {
  call.RequireAdmin();
  StorageKeyList list;
  for (StorageKey& key : co_await call.system.store.storage_keys.List())
    *list.add_keys() = std::move(key);
  co_return co_await Reply(200, std::move(list));
}

Task<HttpResponse> RotateStorageKey(Call& call) {
  call.RequireAdmin();
  StorageKey key =
      co_await call.system.store.storage_keys.Rotate(Tenant(call.http.captures.at("tenant")));
  LogInfo("rotated a storage key", {{"tenant", key.tenant()}, {"wrapped_by", key.wrapped_by()}});
  co_return co_await Reply(200, std::move(key));
}

Task<> RemoveAllOf(System& system, Tenant tenant) {
  for (const std::string& id : co_await system.store.sandboxes.records(tenant).Keys()) {
    const auto error =
        co_await Failure(system.sandboxes.Delete({tenant, SandboxId(id)}, /*discard_writes=*/true));
    if (error && error->code() != Code::kNotFound) throw Error(*error);
  }
  co_await RemoveStoredData(system.store, tenant);
  if (system.store.usage.IsLimited(tenant)) co_await CountStoredBytes(system.store, tenant);
}

Task<HttpResponse> DestroyStorageKey(Call& call) {
  call.RequireAdmin();
  const Tenant tenant(call.http.captures.at("tenant"));
  if (std::ranges::count(co_await call.system.store.jobs.queue().Tenants(), tenant) == 0)
    Fail(Code::kNotFound, "there is no tenant {}", tenant.str());
  StorageKey key =
      co_await call.system.store.storage_keys.Destroy(tenant, RemoveAllOf(call.system, tenant));
  LogInfo("destroyed a storage key", {{"tenant", key.tenant()}, {"id", key.id()}});
  co_return co_await Reply(200, std::move(key));
}

}  // namespace

void AddStorageKeyRoutes(NativeRoutes& routes) {
  routes.Add("GET", "/v1/storage-keys", Listing<ListStorageKeys>);
  routes.Add("POST", "/v1/storage-keys/{tenant}/rotate", RotateStorageKey);
  routes.Add("DELETE", "/v1/storage-keys/{tenant}", DestroyStorageKey);
}

}  // namespace bulkhead
