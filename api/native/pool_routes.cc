#include "api/access/gate.h"
#include "templates/catalog.h"

namespace bulkhead {
namespace {

Task<HttpResponse> GetPool(Call& call) {
  const bool sees_all =
      call.caller.role == Role::kAdmin && !call.http.head.headers.Get(kTenantHeader);
  PoolStatus pool = co_await call.system.fleet.registry().Status();
  const auto hide_others = [&](auto& templates) {
    const auto is_anothers = [&](const TemplateStatus& each) {
      return !sees_all && !each.tenant().empty() && each.tenant() != kAllTenants &&
             each.tenant() != call.caller.tenant.str();
    };
    templates.erase(std::remove_if(templates.begin(), templates.end(), is_anothers),
                    templates.end());
  };
  hide_others(*pool.mutable_templates());
  for (WorkerStatus& worker : *pool.mutable_workers()) hide_others(*worker.mutable_templates());
  JobQueue& queue = call.system.store.jobs.queue();
  std::vector<Tenant> tenants = {call.caller.tenant};
  if (sees_all) tenants = co_await queue.Tenants();
  for (const Tenant& tenant : tenants) {
    QueueStatus status = co_await queue.Status(tenant);
    status.set_unfinished(status.unfinished() +
                          co_await call.system.store.batches.CountUnfinishedJobs(tenant));
    const TenantUsage usage = co_await call.system.fleet.registry().UsageOf(tenant);
    const Quota quota = call.system.store.quotas.Of(tenant);
    status.set_vms(usage.vms);
    SetSize(*status.mutable_used(), usage.size);
    status.set_max_vms(quota.max_vms());
    SetSize(*status.mutable_quota(), LimitsOf(quota));
    *pool.add_queues() = std::move(status);
  }
  co_return co_await Reply(200, std::move(pool));
}

}  // namespace

void AddPoolRoutes(NativeRoutes& routes) { routes.Add("GET", "/v1/pool", GetPool); }

}  // namespace bulkhead
