#include "dispatcher/snapshot_sweep.h"

#include "base/log.h"
#include "base/metrics.h"
#include "snapshots/collector.h"

namespace bulkhead {
namespace {

Task<> SweepTenant(Store& store, SnapshotCatalog& catalog, const Tenant& tenant) {
  static Counter removed("bulkhead_packs_removed_total",
                         "Packs of snapshot chunks that were freed.");
  std::set<SandboxId> owners;
  for (const auto& record : co_await catalog.List(tenant))
    owners.emplace(record->snapshot().sandbox_id());
  for (const SandboxId& id : owners) {
    const auto owner = co_await store.sandboxes.records(tenant).Get(id.str());
    if (owner && owner->value.sandbox().state() != Sandbox::DELETED) {
      co_await catalog.Thin({tenant, id}, owner->value.sandbox().snapshot_id(), WallNow());
    } else {
      co_await catalog.Abandon({tenant, id},
                               WallNow() - 10min);  // A fork's snapshot precedes its record.
    }
  }
  removed.Add({}, static_cast<double>(co_await CollectChunks(catalog, tenant)));
}

Task<> SweepAll(Store& store) {
  SnapshotCatalog catalog(store.jetstream, *store.blobs);  // Its indexes go when the sweep ends.
  const std::vector<Tenant> tenants = co_await store.jobs.queue().Tenants();
  for (const Tenant& tenant : tenants) {
    if (const auto error = co_await Failure(SweepTenant(store, catalog, tenant))) {
      LogWarning("cannot collect a tenant's snapshots",
                 {{"tenant", tenant.str()}, {"error", error->what()}});
    }
  }
  co_await CollectTemplates(catalog, *store.blobs, tenants, WallNow());
}

}  // namespace

Task<> KeepSweepingSnapshots(Store& store, Duration interval) {
  for (;;) {
    co_await Sleep(interval);
    if (const auto error = co_await Failure(SweepAll(store)))
      LogWarning("cannot collect snapshots", {{"error", error->what()}});
  }
}

}  // namespace bulkhead
