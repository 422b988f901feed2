#include "api/listing.h"
#include "api/native/routes.h"
#include "base/log.h"

namespace bulkhead {
namespace {

Task<HttpResponse> ListStorageKeys(Call& call) {
  StorageKeyList list;
  for (StorageKey& key : co_await call.system.store.storage_keys.List())
    *list.add_keys() = std::move(key);
  co_return co_await Reply(200, std::move(list));
}

Task<HttpResponse> RotateStorageKey(Call& call) {
  StorageKey key =
      co_await call.system.store.storage_keys.Rotate(Tenant(call.http.captures.at("tenant")));
  LogInfo("rotated a storage key", {{"tenant", key.tenant()}, {"wrapped_by", key.wrapped_by()}});
  co_return co_await Reply(200, std::move(key));
}

Task<HttpResponse> DestroyStorageKey(Call& call) {
  StorageKey key = co_await call.system.tenants.DestroyData(
      call.concerns.emplace(call.http.captures.at("tenant")));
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
