#include "api/access/gate.h"
#include "api/listing.h"
#include "base/log.h"

namespace bulkhead {
namespace {

bool Oversees(const Caller& caller, const ApiKey& key) {
  return caller.role == Role::kAdmin ||
         (key.tenant() == caller.tenant.str() && RoleOf(key) != Role::kAdmin);
}

// No key makes one that can do more than itself, or for longer.
void CheckNewKey(const Caller& maker, ApiKey& wanted) {
  if (!wanted.id().empty() || !wanted.key().empty())
    Fail(Code::kInvalidArgument, R"(a key's "id" and "key" are random, and cannot be chosen)");
  RoleOf(wanted);
  if (wanted.tenant().empty()) wanted.set_tenant(maker.tenant.str());
  if (!Oversees(maker, wanted))
    Fail(Code::kPermissionDenied, "an admin key, or one for another tenant, takes an admin key");
  if (wanted.has_expires_at() && wanted.expires_at().seconds() < ToTimestamp(WallNow()).seconds())
    Fail(Code::kInvalidArgument, R"("expiresAt" has passed)");
  if (wanted.expires_at().seconds() > ToTimestamp(WallNow() + 36'525 * 24h).seconds())
    Fail(Code::kInvalidArgument, R"("expiresAt" is over a hundred years away; leave it out)");
  if (maker.key.has_expires_at() &&
      (!wanted.has_expires_at() ||
       FromTimestamp(wanted.expires_at()) > FromTimestamp(maker.key.expires_at())))
    *wanted.mutable_expires_at() = maker.key.expires_at();
  wanted.clear_last_used_at();
  wanted.set_created_by(maker.key_id);
}

Task<HttpResponse> CreateKey(Call& call) {
  auto wanted = co_await call.Body<ApiKey>();
  CheckNewKey(call.caller, wanted);
  call.concerns.emplace(wanted.tenant());
  co_await call.system.tenants.Ensure(*call.concerns);
  ApiKey key = co_await call.system.store.keys.Create(std::move(wanted));
  call.made = {key.id()};
  LogInfo("created a key", {{"tenant", key.tenant()}, {"key_id", key.id()}});
  co_return co_await Reply(200, std::move(key));
}

Task<HttpResponse> ListKeys(Call& call) {
  const bool sees_all = call.AllTenants() || (call.caller.role == Role::kAdmin &&
                                              !call.http.head.headers.Get(kTenantHeader));
  ApiKeyList list;
  for (ApiKey& key : co_await call.system.store.keys.List(
           sees_all ? std::nullopt : std::optional(call.caller.tenant)))
    *list.add_keys() = std::move(key);
  co_return co_await Reply(200, std::move(list));
}

Task<HttpResponse> GetOwnKey(Call& call) {
  ApiKey key = call.caller.key;
  key.set_role(NameOf(call.caller.role));
  return Reply(200, std::move(key));
}

Task<HttpResponse> CreateSignInLink(Call& call) {
  SignInLink link;
  *link.mutable_expires_at() = ToTimestamp(WallNow() + SignIns::kTicketLife);
  // A browser sends a fragment to no server, so it is in no log, and no link's preview spends it.
  link.set_path(Format("/console/{}#ticket={}", call.caller.tenant.str(),
                       co_await call.system.sign_ins.IssueTicket(call.caller)));
  co_return co_await Reply(200, std::move(link));
}

Task<HttpResponse> RevokeKey(Call& call) {
  ApiKeys& keys = call.system.store.keys;
  const std::string& id = call.http.captures.at("id");
  const std::optional<KeyRecord> record = co_await keys.FindLive(id);
  if (!record || !Oversees(call.caller, record->key()))
    Fail(Code::kNotFound, "there is no such key; `bulkhead key list` shows their ids");
  call.concerns.emplace(record->key().tenant());
  ApiKey key = co_await keys.Revoke(*record);
  LogInfo("revoked a key", {{"tenant", key.tenant()}, {"key_id", key.id()}});
  co_return co_await Reply(200, std::move(key));
}

}  // namespace

void AddKeyRoutes(NativeRoutes& routes) {
  routes.Add("POST", "/v1/keys", CreateKey);
  routes.Add("GET", "/v1/keys", Listing<ListKeys>);
  routes.Add("GET", "/v1/keys/self", GetOwnKey);
  routes.Add("DELETE", "/v1/keys/{id}", RevokeKey);
  // It takes the key itself, or a session could renew itself for ever.
  routes.Add("POST", "/v1/sign-in-links", CreateSignInLink,
             [](const HttpRequest& request) { return std::string(BearerKey(request)); });
}

}  // namespace bulkhead
