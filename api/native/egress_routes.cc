#include "api/client/secret_keeping.h"
#include "api/listing.h"
#include "api/native/routes.h"
#include "base/text/text.h"
#include "model/egress/secret.h"

namespace bulkhead {
namespace {

// A parser's complaint may quote the text around the fault, which here is the secret.
Task<SecretSpec> ReadSecretSpec(Call& call) {
  try {
    co_return co_await call.Body<SecretSpec>();
  } catch (const Error& error) {
    if (error.code() != Code::kInvalidArgument) throw;
  }
  Fail(
      Code::kInvalidArgument,
      R"(the body must be JSON with "value", "hosts", and "header", "basicUser" or "signsWebhooks")");
}

Task<HttpResponse> SetSecret(Call& call) {
  const std::string key = SealingKey(call.system.config);
  const Tenant& tenant = call.caller.tenant;
  const SecretSpec spec = co_await ReadSecretSpec(call);
  const SecretRecord record = egress::Seal(tenant.str(), call.http.captures.at("name"), spec, key);
  co_await StoreSecret(call.system, tenant, record);
  co_return co_await Reply(200, record.info());
}

Task<HttpResponse> ListSecrets(Call& call) {
  const Tenant& tenant = call.caller.tenant;
  std::map<std::string, SecretInfo> by_name;
  for (const SecretInfo& info : co_await call.system.store.secrets.List(tenant))
    by_name[info.name()] = info;
  for (const auto& [name, file] : call.system.config.gateway().secrets()) {
    if (file.tenant() == tenant.str()) by_name[name] = egress::DescribeSecretFile(name, file);
  }
  SecretList list;
  for (const auto& [name, info] : by_name) *list.add_secrets() = info;
  co_return co_await Reply(200, std::move(list));
}

Task<HttpResponse> RemoveSecret(Call& call) {
  co_return co_await Reply(
      200, co_await DiscardSecret(call.system, call.caller.tenant, call.http.captures.at("name")));
}

// Whether the tenant has a job, sandbox or build with this id, or the events of one that has gone.
Task<bool> IsKnownToAudit(System& system, const Tenant& tenant, const JobId& id) {
  co_return !(co_await system.store.audit.Read(tenant, {.sandbox = id})).events().empty() ||
      co_await system.store.jobs.Find({tenant, id}) ||
      co_await system.store.sandboxes.records(tenant).Get(id.str()) ||
      co_await system.templates.builds().records(tenant).Get(id.str());
}

Task<HttpResponse> ReadAudit(Call& call) {
  AuditLogs::Query query{.denied_only = call.Flag("denied", false),
                         .from = call.Number("pageToken", 0),
                         .latest = call.Flag("latest", false)};
  if (const auto id = call.Text("id")) query.sandbox.emplace(*id);
  const Tenant& tenant = call.caller.tenant;
  AuditLog page = co_await call.system.store.audit.Read(tenant, query);
  // An empty page would say that it made no request.
  if (query.sandbox && page.events().empty() &&
      !co_await IsKnownToAudit(call.system, tenant, *query.sandbox)) {
    Fail(Code::kNotFound, "there is no job, sandbox or build {} in the tenant {}{}",
         Quote(query.sandbox->str()), tenant.str(),
         call.caller.role == Role::kAdmin ? "; for another tenant's events, add --tenant" : "");
  }
  co_return co_await Reply(200, std::move(page));
}

Task<HttpResponse> ListAlerts(Call& call) {
  return ReplyWithLatest(
      call, call.system.store.audit.alerts(call.caller.tenant),
      +[](AlertList& list, const AlertRecord& record) { *list.add_alerts() = record.alert(); });
}

}  // namespace

void AddEgressRoutes(NativeRoutes& routes) {
  routes.Add("PUT", "/v1/secrets/{name}", SetSecret);
  routes.Add("GET", "/v1/secrets", Listing<ListSecrets>);
  routes.Add("DELETE", "/v1/secrets/{name}", RemoveSecret);
  routes.Add("GET", "/v1/audit", Listing<ReadAudit>);
  routes.Add("GET", "/v1/alerts", Listing<ListAlerts>);
}

}  // namespace bulkhead
