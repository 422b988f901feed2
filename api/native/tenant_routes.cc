#include "api/listing.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

Tenant TenantInPath(Call& call) { return call.concerns.emplace(call.http.captures.at("tenant")); }

// The operator's key is of the default tenant, and must go on working.
void RequireExpendable(const Call& call, const Tenant& tenant) {
  if (tenant == DefaultTenant() || tenant.str() == call.caller.key.tenant())
    Fail(Code::kConflict,
         "neither the tenant `default` nor this key's own can be suspended or deleted");
}

Task<HttpResponse> CreateTenant(Call& call) {
  const auto spec = co_await call.Body<TenantSpec>();
  call.made = {call.concerns.emplace(spec.name()).str()};
  co_return co_await Reply(200, co_await call.system.tenants.Create(*call.concerns, spec.quota()));
}

Task<HttpResponse> ListTenants(Call& call) {
  co_return co_await Reply(200, co_await call.system.tenants.List());
}

Task<HttpResponse> GetTenant(Call& call) {
  co_return co_await Reply(200, co_await call.system.tenants.Get(TenantInPath(call)));
}

Task<HttpResponse> UpdateTenant(Call& call) {
  const Tenant tenant = TenantInPath(call);
  const auto update = co_await call.Body<TenantUpdate>();
  if (update.suspended()) RequireExpendable(call, tenant);
  call.made = {ToJson(update)};
  co_return co_await Reply(200, co_await call.system.tenants.Update(tenant, update));
}

Task<HttpResponse> DeleteTenant(Call& call) {
  const Tenant tenant(call.http.captures.at("tenant"));
  RequireExpendable(call, tenant);
  const TenantInfo info = co_await call.system.tenants.Delete(tenant, call.Wait());
  co_return co_await Reply(info.state() == TenantInfo::DELETED ? 200 : 202, info);
}

Task<HttpResponse> ReadActivity(Call& call) {
  const ActivityLogs::Query query{.key_id = call.Text("keyId"),
                                  .limit = std::clamp<uint64_t>(call.Number("limit", 50), 1, 1000),
                                  .before = call.Number("pageToken", UINT64_MAX)};
  co_return co_await Reply(200,
                           co_await call.system.store.activity.Read(call.caller.tenant, query));
}

Task<HttpResponse> ReadUsageReport(Call& call) {
  const std::string format = call.Text("format").value_or("json");
  if (format != "json" && format != "csv")
    Fail(Code::kInvalidArgument, "`format` is json or csv, not {}", Quote(format));
  const std::optional<std::string> first = call.Text("from");
  const std::optional<std::string> last = call.Text("to");
  const Day to = last ? ParseDay(*last) : DayOf(WallNow());
  const Day from = first ? ParseDay(*first) : to - std::chrono::days(29);
  if (from > to) Fail(Code::kInvalidArgument, "`from` is after {}", ToString(to));

  Store& store = call.system.store;
  std::vector<Tenant> tenants = {call.caller.tenant};
  if (call.AllTenants()) tenants = co_await store.jobs.queue().Tenants();
  std::ranges::sort(tenants);
  UsageReport report;
  for (const Tenant& tenant : tenants) {
    if (!store.tenants.IsBeingDeleted(tenant))
      report.MergeFrom(co_await store.metering.Read(tenant, from, to));
  }
  if (format == "json") co_return co_await Reply(200, std::move(report));
  HttpResponse response{.body = ToCsv(report)};
  response.head.headers.Add("Content-Type", "text/csv; charset=utf-8");
  co_return response;
}

}  // namespace

void AddTenantRoutes(NativeRoutes& routes) {
  routes.Add("POST", "/v1/tenants", CreateTenant);
  routes.Add("GET", "/v1/tenants", Listing<ListTenants>);
  routes.Add("GET", "/v1/tenants/{tenant}", GetTenant);
  routes.Add("PATCH", "/v1/tenants/{tenant}", UpdateTenant);
  routes.Add("DELETE", "/v1/tenants/{tenant}", DeleteTenant);
  routes.Add("GET", "/v1/activity", Listing<ReadActivity>);
  routes.Add("GET", "/v1/usage", Listing<ReadUsageReport>);
}

}  // namespace bulkhead
