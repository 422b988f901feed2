#include "api/client/storage_quota.h"

#include "model/quota.h"
#include "snapshots/catalog.h"
#include "templates/catalog.h"

namespace bulkhead {
namespace {

Task<uint64_t> StoredBytes(Store& store, const Tenant& tenant) {
  uint64_t bytes = 0;
  for (const char* kind : {"packs", "jobs", "uploads"}) {
    for (const BlobStore::Entry& blob :
         co_await store.blobs->List(Format("{}/{}", kind, tenant.str())))
      bytes += blob.bytes;
  }
  std::set<std::string> layers;
  for (const auto& version : co_await TemplateCatalog(store.jetstream).versions(tenant).After(0)) {
    for (const std::string& id : version->definition().layers()) {
      if (!IsBuiltInLayer(id)) layers.insert(ImageBlob(id));
    }
  }
  if (layers.empty()) co_return bytes;
  for (const BlobStore::Entry& blob : co_await store.blobs->List("templates")) {
    if (layers.contains(blob.key)) bytes += blob.bytes;
  }
  co_return bytes;
}

}  // namespace

Task<> RequireStorageRoom(Store& store, const Config& config, const Tenant& tenant) {
  store.reserve.RequireForBlobs();
  const uint32_t limit_mib = QuotaOf(config, tenant).max_stored_mib();
  if (limit_mib == 0) co_return;
  if (const uint64_t stored_mib = co_await StoredBytes(store, tenant) / 1_MiB;
      stored_mib >= limit_mib) {
    Fail(Code::kExhausted,
         "the tenant has stored {} MiB, and its quota is {} MiB; delete sandboxes, snapshots or "
         "templates, whose room is freed at the next collection",
         stored_mib, limit_mib);
  }
}

}  // namespace bulkhead
