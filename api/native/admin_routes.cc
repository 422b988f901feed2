#include "api/listing.h"
#include "api/native/routes.h"
#include "base/log.h"

namespace bulkhead {
namespace {

Task<HttpResponse> GetPool(Call& call) {
  PoolStatus pool = co_await call.system.fleet.registry().Status();
  const auto hide_others = [&](auto& templates) {
    const auto is_anothers = [&](const TemplateStatus& each) {
      return !call.caller.admin && !each.tenant().empty() &&
             each.tenant() != call.caller.tenant.str();
    };
    templates.erase(std::remove_if(templates.begin(), templates.end(), is_anothers),
                    templates.end());
  };
  hide_others(*pool.mutable_templates());
  for (WorkerStatus& worker : *pool.mutable_workers()) hide_others(*worker.mutable_templates());
  JobQueue& queue = call.system.store.jobs.queue();
  std::vector<Tenant> tenants = {call.caller.tenant};
  if (call.caller.admin) tenants = co_await queue.Tenants();
  for (const Tenant& tenant : tenants) {
    QueueStatus status = co_await queue.Status(tenant);
    status.set_unfinished(status.unfinished() +
                          co_await call.system.store.batches.CountUnfinishedJobs(tenant));
    const TenantUsage usage = co_await call.system.fleet.registry().UsageOf(tenant);
    const Config::Quota quota = QuotaOf(call.system.config, tenant);
    status.set_vms(usage.vms);
    SetSize(*status.mutable_used(), usage.size);
    status.set_max_vms(quota.max_vms());
    SetSize(*status.mutable_quota(), LimitsOf(quota));
    *pool.add_queues() = std::move(status);
  }
  co_return co_await Reply(200, std::move(pool));
}

Task<HttpResponse> CreateKey(Call& call) {
  call.RequireAdmin();
  const auto wanted = co_await call.Body<ApiKey>();
  if (!wanted.id().empty() || !wanted.key().empty())
    Fail(Code::kInvalidArgument, R"(a key's "id" and "key" are random, and cannot be chosen)");
  const Tenant tenant = wanted.tenant().empty() ? call.caller.tenant : Tenant(wanted.tenant());
  co_await call.system.store.jobs.AddTenant(tenant);
  ApiKey key = co_await call.system.store.keys.Create(tenant, wanted.name(), wanted.admin());
  LogInfo("created a key", {{"tenant", tenant.str()}, {"key_id", key.id()}});
  co_return co_await Reply(200, std::move(key));
}

Task<HttpResponse> ListKeys(Call& call) {
  call.RequireAdmin();
  ApiKeyList list;
  for (ApiKey& key : co_await call.system.store.keys.List()) *list.add_keys() = std::move(key);
  co_return co_await Reply(200, std::move(list));
}

Task<HttpResponse> RevokeKey(Call& call) {
  call.RequireAdmin();
  ApiKey key = co_await call.system.store.keys.Revoke(call.http.captures.at("id"));
  LogInfo("revoked a key", {{"tenant", key.tenant()}, {"key_id", key.id()}});
  co_return co_await Reply(200, std::move(key));
}

}  // namespace

void AddAdminRoutes(NativeRoutes& routes) {
  routes.Add("GET", "/v1/pool", GetPool);
  routes.Add("POST", "/v1/keys", CreateKey);
  routes.Add("GET", "/v1/keys", Listing<ListKeys>);
  routes.Add("DELETE", "/v1/keys/{id}", RevokeKey);
}

}  // namespace bulkhead
