#include "dispatcher/snapshot_sweep.h"

#include "base/log.h"
#include "base/metrics.h"
#include "snapshots/collector.h"
#include "snapshots/migration/migration.h"
#include "templates/collector.h"
#include "templates/step_cache.h"
#include "templates/tenant_data.h"
#include "volumes/catalog.h"

namespace bulkhead {
namespace {

Task<> SweepTenant(Store& store, ContentStore& contents, const Tenant& tenant,
                   Duration cache_life) {
  static Counter removed("bulkhead_packs_removed_total",
                         "Packs of snapshot chunks that were freed.");
  SnapshotCatalog& catalog = contents.catalog();
  std::set<SandboxId> owners;
  for (const auto& record : co_await catalog.List(tenant))
    owners.emplace(record->snapshot().sandbox_id());
  VolumeCatalog volumes(store, contents);
  for (const StoredVolume& volume : co_await volumes.List(tenant)) {
    owners.erase(SandboxId(volume->owner()));
    co_await volumes.Thin(tenant, volume.value, /*all=*/false, WallNow());
  }
  for (const SandboxId& id : owners) {
    if (IsStepCacheOwner(id) || IsHold(id)) {
      co_await catalog.Abandon({tenant, id}, WallNow() - (IsHold(id) ? kHoldLife : cache_life));
      continue;
    }
    const auto owner = co_await store.sandboxes.records(tenant).Get(id.str());
    if (owner && owner->value.sandbox().state() != Sandbox::DELETED) {
      co_await catalog.Thin({tenant, id}, owner->value.sandbox().snapshot_id(), WallNow());
    } else {
      co_await catalog.Abandon({tenant, id},
                               WallNow() - 10min);  // A fork's or a volume's precedes its record.
    }
  }
  co_await MigrateSnapshots(contents, tenant);
  removed.Add({}, static_cast<double>(co_await CollectChunks(contents, tenant)));
  if (store.usage.IsLimited(tenant)) co_await CountStoredBytes(store, tenant);
}

Task<> SweepAll(Store& store, Duration cache_life) {
  ContentStore contents(store);  // Its caches go when the sweep ends.
  const std::vector<Tenant> tenants = co_await store.jobs.queue().Tenants();
  for (const Tenant& tenant : tenants) {
    if (const auto error =
            co_await Failure(Race(store.tenants.AwaitDeletion(tenant),
                                  SweepTenant(store, contents, tenant, cache_life)))) {
      LogWarning("cannot collect a tenant's snapshots",
                 {{"tenant", tenant.str()}, {"error", error->what()}});
    }
  }
  co_await CollectTemplates(store, contents.catalog(), tenants, cache_life, WallNow());
}

}  // namespace

Task<> KeepSweepingSnapshots(Store& store, const Config& config) {
  // No less than a build takes, whose first step must outlast it.
  const Duration cache_life = std::max<Duration>(config.templates().cache_hours() * 1h,
                                                 config.templates().build_timeout_ms() * 1ms + 1h);
  for (;;) {
    co_await Sleep(config.sandboxes().collect_interval_ms() * 1ms);
    if (const auto error = co_await Failure(SweepAll(store, cache_life)))
      LogWarning("cannot collect snapshots", {{"error", error->what()}});
  }
}

}  // namespace bulkhead
