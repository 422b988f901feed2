#include "api/stream_settings.h"

#include "base/log.h"
#include "snapshots/catalog.h"
#include "templates/builds.h"
#include "templates/catalog.h"

namespace bulkhead {

Task<> UpdateStreamsOf(Store& store, const Tenant& tenant) {
  TemplateCatalog templates(store);
  co_await store.jobs.AddTenant(tenant);
  co_await store.jobs.queue().EnsureLanesIfPresent(tenant);
  co_await store.batches.records(tenant).EnsureIfPresent();
  co_await store.activity.EnsureIfPresent(tenant);
  co_await store.metering.EnsureIfPresent(tenant);
  co_await store.audit.EnsureIfPresent(tenant);
  co_await store.sandboxes.records(tenant).EnsureIfPresent();
  co_await SnapshotCatalog(store).EnsureIfPresent(tenant);
  co_await templates.names(tenant).EnsureIfPresent();
  co_await templates.versions(tenant).EnsureIfPresent();
  co_await Builds(store).EnsureIfPresent(tenant);
}

Task<> UpdateStreamSettings(Store& store) {
  co_await Retry([&]() -> Task<> {
    co_await TemplateCatalog(store).shared().EnsureIfPresent();
    co_await Builds(store).EnsureIfPresent();
    co_await store.sign_ins.EnsureIfPresent();
  });
  std::vector<Tenant> due = co_await Retry([&] { return store.jobs.queue().Tenants(); });
  for (; !due.empty(); co_await Sleep(10s)) {
    for (const Tenant& tenant : std::exchange(due, {})) {
      const auto update = [&]() -> Task<> {  // It may have been deleted since it was listed.
        if (co_await store.jobs.queue().Has(tenant))
          co_await Race(store.tenants.AwaitDeletion(tenant), UpdateStreamsOf(store, tenant));
      };
      if (const auto error = co_await Failure(Retry(update, 10s))) {
        LogWarning("cannot update the settings of a tenant's streams",
                   {{"tenant", tenant.str()}, {"error", error->what()}});
        due.push_back(tenant);
      }
    }
  }
}

}  // namespace bulkhead
