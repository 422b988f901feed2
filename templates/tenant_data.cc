#include "templates/tenant_data.h"

#include "snapshots/blob_names.h"
#include "snapshots/catalog.h"
#include "snapshots/migration/old_packs.h"
#include "templates/catalog.h"

namespace bulkhead {
namespace {

std::vector<std::string> FoldersOf(Store& store, const Tenant& tenant) {
  return {PackStore(store, tenant).folder(), OldPacks::FolderOf(tenant), OwnBlobsOf(tenant),
          "jobs/" + tenant.str(), "uploads/" + tenant.str()};
}

Task<uint64_t> SumOfBlobs(Store& store, Tenant tenant) {
  // Bulkhead 0.1 kept layers among the shared blobs.
  std::set<std::string> layers;
  for (const auto& version : co_await TemplateCatalog(store).versions(tenant).After(0)) {
    for (const std::string& id : version->definition().layers()) {
      if (!IsBuiltInLayer(id) && version->definition().tenant() == tenant.str())
        layers.insert(ImageBlob(id));
    }
  }
  std::vector<std::string> folders = FoldersOf(store, tenant);
  if (!layers.empty()) folders.emplace_back("templates");
  uint64_t bytes = 0;
  for (const std::string& folder : folders) {
    co_await store.blobs->Walk(folder, [&](std::vector<BlobStore::Entry> page) -> Task<> {
      for (const BlobStore::Entry& blob : page) {
        if (folder != "templates" || layers.contains(blob.key)) bytes += blob.bytes;
      }
      co_return;
    });
  }
  co_return bytes;
}

template <class Record>
Task<> EraseAll(Bucket<Record> bucket) {
  for (const auto& record : co_await bucket.After(0)) co_await bucket.Erase(record.revision);
}

}  // namespace

Task<uint64_t> CountStoredBytes(Store& store, const Tenant& tenant) {
  return store.usage.Recount(tenant, SumOfBlobs(store, tenant));
}

Task<> RemoveStoredData(Store& store, const Tenant& tenant) {
  TemplateCatalog templates(store);
  // Written over first, which tells workers to give up their pools.
  for (const std::string& name : co_await templates.names(tenant).Keys())
    co_await templates.names(tenant).Put(name, {});
  co_await EraseAll(templates.names(tenant));
  co_await EraseAll(templates.versions(tenant));
  co_await EraseAll(templates.imports(tenant));
  co_await EraseAll(store.volumes(tenant));
  co_await EraseAll(SnapshotCatalog(store).records(tenant));
  for (const std::string& folder : FoldersOf(store, tenant)) {
    co_await store.blobs->RemoveIf(folder, [](const BlobStore::Entry& blob) {
      return !(blob.key.starts_with("jobs/") && IsEncrypted(blob.key));
    });
  }
}

}  // namespace bulkhead
