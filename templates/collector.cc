#include "templates/collector.h"

#include "model/sandbox_spec.h"
#include "snapshots/blob_names.h"

namespace bulkhead {
namespace {

using Names = std::set<std::string>;

// Adds the blobs that stay to `blobs`.
Task<> CollectVersions(Store& store, SnapshotCatalog& snapshots, const Tenant& tenant,
                       Duration grace, WallTime now, Names& blobs) {
  TemplateCatalog catalog(store);
  // Read first: one that is tagged from here on is written anew, and so outlives its Erase.
  const auto versions = co_await catalog.versions(tenant).After(0);
  Names needed;
  for (const auto& record : co_await catalog.names(tenant).After(0)) {
    for (const auto& [tag, target] : record->tags()) needed.insert(target.version());
  }
  for (const auto& record : co_await store.sandboxes.records(tenant).After(0)) {
    if (record->sandbox().state() != Sandbox::DELETED)
      needed.insert(record->sandbox().template_version());
  }
  for (const auto& record : co_await snapshots.List(tenant)) {
    if (record->needs().image().empty()) continue;  // It is of no machine.
    const SnapshotNeeds& needs = record->needs();
    needed.insert(TemplateReference::Parse(needs.template_()).version);
    blobs.insert({TemplateBlob(needs.template_id()), ImageBlob(needs.image())});
    for (const std::string& layer : needs.layers()) blobs.insert(ImageBlob(layer));
  }

  for (auto [record, revision] : versions) {
    const std::string version = VersionOf(record.definition());
    const bool unused = !needed.contains(version);
    if (unused != record.has_unused_since()) {
      record.clear_unused_since();
      if (unused) *record.mutable_unused_since() = ToTimestamp(now);
      co_await Failure(catalog.versions(tenant).Put(
          VersionKey(TemplateName(record.definition().name()), version), record, revision));
    } else if (unused && now - FromTimestamp(record.unused_since()) > grace) {
      co_await catalog.versions(tenant).Erase(revision);
    }
    // Those of an erased one go the next time, in case it was tagged meanwhile.
    for (const std::string& layer : record.definition().layers()) blobs.insert(ImageBlob(layer));
  }
  for (const auto& record : co_await catalog.imports(tenant).After(0))
    blobs.insert(ImageBlob(record->layer()));
}

}  // namespace

Task<> CollectTemplates(Store& store, SnapshotCatalog& snapshots,
                        const std::vector<Tenant>& tenants, Duration grace, WallTime now) {
  // A worker stores a blob before any record names it, and renews it hourly.
  const auto is_settled = [&](const BlobStore::Entry& blob) { return now - blob.stored_at > 24h; };
  Names shared;
  for (const auto& record : co_await TemplateCatalog(store).shared().After(0)) {
    for (const std::string& layer : record->definition().layers()) shared.insert(ImageBlob(layer));
  }
  for (const Tenant& tenant : tenants) {
    Names needed;
    co_await CollectVersions(store, snapshots, tenant, grace, now, needed);
    std::map<std::string, std::string> unmatched;
    for (const std::string& blob : needed) unmatched[OwnBlob(tenant, blob)] = blob;
    co_await store.blobs->RemoveIf(OwnBlobsOf(tenant), [&](const BlobStore::Entry& blob) {
      return unmatched.erase(blob.key) == 0 && is_settled(blob);
    });
    for (const auto& [own, blob] : unmatched) shared.insert(blob);
  }
  co_await store.blobs->RemoveIf("templates", [&](const BlobStore::Entry& blob) {
    return !shared.contains(blob.key) && is_settled(blob);
  });
  co_await store.blobs->RemoveIf(
      "uploads", [&](const BlobStore::Entry& blob) { return now - blob.stored_at > grace; });
}

}  // namespace bulkhead
