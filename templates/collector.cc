#include "templates/collector.h"

#include "model/sandbox_spec.h"
#include "templates/step_cache.h"

namespace bulkhead {
namespace {

using Names = std::set<std::string>;

// Adds the blobs that stay to `blobs`.
Task<> CollectVersions(Store& store, SnapshotCatalog& snapshots, const Tenant& tenant,
                       Duration grace, WallTime now, Names& blobs) {
  TemplateCatalog catalog(store.jetstream);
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
    if (IsStep(SandboxId(record->snapshot().sandbox_id()))) continue;  // It is only a layer.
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
  Names needed;
  for (const Tenant& tenant : tenants)
    co_await CollectVersions(store, snapshots, tenant, grace, now, needed);
  // A worker stores a blob before any record names it, and renews it hourly.
  for (const BlobStore::Entry& blob : co_await store.blobs->List("templates")) {
    if (!needed.contains(blob.key) && now - blob.stored_at > 24h)
      co_await store.blobs->Remove(blob.key);
  }
  for (const BlobStore::Entry& blob : co_await store.blobs->List("uploads")) {
    if (now - blob.stored_at > grace) co_await store.blobs->Remove(blob.key);
  }
}

}  // namespace bulkhead
