// How a tenant is deleted: from its record alone, so that any api can begin again.
#include "api/client/tenant_client.h"
#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/log.h"
#include "templates/builds.h"
#include "templates/tenant_data.h"

namespace bulkhead {
namespace {

constexpr Duration kClaimLife = 10s;
// Longer than a role that missed the notice takes to read the record.
constexpr Duration kTimeToSettle = 6s;

// No pattern would do, since a tenant's name may be the end of another's.
constexpr std::array kStreamKinds = {
    "inbox",     "queue",     "lane_high", "lane_low", "lane_batches", "jobs",     "batches",
    "sandboxes", "snapshots", "packs",     "volumes",  "templates",    "versions", "imports",
    "builds",    "buildlog",  "audit",     "alerts",   "activity",     "metering"};

}  // namespace

Task<> TenantClient::KeepDeleting() {
  std::map<Tenant, TaskSet> deletions;
  for (;; co_await Within(5s, store_.tenants.changed())) {
    std::erase_if(deletions, [](const auto& each) { return each.second.empty(); });
    for (const auto& [tenant, info] : store_.quotas.records) {
      if (info.state() < TenantInfo::DELETING || deletions.contains(tenant)) continue;
      deletions[tenant].Spawn([this, name = tenant]() -> Task<> {
        if (const auto error = co_await Failure(RunDeletion(name))) {
          LogWarning("cannot delete a tenant yet",
                     {{"tenant", name.str()}, {"error", error->what()}});
          co_await Sleep(1s);
        }
      });
    }
  }
}

// Only one api works on it at a time, or a slow one could go on into a new tenant of that name.
Task<> TenantClient::RunDeletion(Tenant tenant) {
  for (uint64_t seen = 0;;) {
    std::optional<StoredTenant> record = co_await store_.tenants.Find(tenant);
    if (!record || record->value.tenant().state() < TenantInfo::DELETING) co_return;
    if (record->value.tenant().state() == TenantInfo::DELETED)
      co_return co_await store_.tenants.Erase(*record);
    if (!record->value.deleter().empty() &&
        std::exchange(seen, record->revision) != record->revision) {
      co_await Sleep(kClaimLife);
      continue;
    }
    record->value.set_deleter(RandomHex(8));
    record = co_await store_.tenants.Replace(record->revision, record->value);
    if (!record || co_await Race(RemoveEverything(tenant), KeepClaim(*record)) != 0) continue;
    record = co_await store_.tenants.Find(tenant);  // A renewal may have been under way.
    if (!record || record->value.tenant().state() != TenantInfo::DELETING) continue;
    record->value.mutable_tenant()->set_state(TenantInfo::DELETED);
    if (co_await store_.tenants.Replace(record->revision, record->value))
      LogInfo("deleted a tenant", {{"tenant", tenant.str()}});
  }
}

// Ends once it is lost, which is before another api can take it.
Task<> TenantClient::KeepClaim(StoredTenant& record) {
  for (;;) {
    co_await Sleep(kClaimLife / 5);
    const auto renewed =
        co_await Within(kClaimLife / 2, store_.tenants.Replace(record.revision, record.value));
    if (!renewed || !*renewed) co_return;
    record = **renewed;
  }
}

// Each step can be repeated. Dispatchers and workers drop the tenant's jobs by themselves.
Task<> TenantClient::RemoveEverything(const Tenant& tenant) {
  Builds builds(store_);
  co_await builds.CancelAllOf(tenant);
  co_await ForEachSandbox(tenant, [this](SandboxKey key) -> Task<Sandbox> {
    co_return co_await sandboxes_.Delete(key, /*discard_writes=*/true);
  });
  // Whatever still wrote would make a stream anew.
  do {
    co_await Sleep(kTimeToSettle);
  } while ((co_await fleet_.registry().UsageOf(tenant)).vms > 0);

  co_await DestroyData(tenant);
  co_await store_.blobs->RemoveIf("jobs/" + tenant.str(),
                                  [](const BlobStore::Entry&) { return true; });
  co_await All(builds.EraseAllOf(tenant), store_.webhooks.EraseAllOf(tenant),
               store_.secrets.EraseAllOf(tenant), store_.keys.EraseAllOf(tenant),
               store_.usage.Forget(tenant));
  co_await store_.sign_ins.EraseIf(
      [&](std::string_view, const SignInRecord& each) { return each.tenant() == tenant.str(); });
  for (const std::string_view kind : kStreamKinds)
    co_await store_.jetstream.Delete(Format("bulkhead_{}_{}", kind, tenant.str()));
  co_await directory_.EraseAllOf(tenant);
}

}  // namespace bulkhead
