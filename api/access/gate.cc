#include "api/access/gate.h"

#include <set>

#include "base/crypto.h"
#include "base/log.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "tracing/span.h"

namespace bulkhead {
namespace {

constexpr size_t kLongestTarget = 1024;

ActivityEvent EventOf(const Call& call) {
  ActivityEvent event;
  const std::optional<std::string> file = call.Text("path");
  event.set_target(ToValidUtf8(file ? Format("{} {}", call.http.path, *file) : call.http.path));
  event.mutable_made()->Assign(call.made.begin(), call.made.end());
  return event;
}

}  // namespace

Task<Caller> Identify(System& system, const HttpRequest& request, std::string_view key) {
  co_return co_await ActAsNamed(system, request, co_await system.Authenticate(key));
}

Task<Caller> ActAsNamed(System& system, const HttpRequest& request, Caller caller) {
  const std::string_view named = request.head.headers.Get(kTenantHeader).value_or("");
  if (named.empty() || named == caller.tenant.str()) co_return caller;
  if (caller.role != Role::kAdmin)
    Fail(Code::kPermissionDenied, "this key is of tenant {}; to act as another takes an admin key",
         caller.tenant.str());
  caller.tenant = Tenant(named);
  co_await system.tenants.RequireUsable(caller.tenant);
  co_return caller;
}

Task<> Authorize(System& system, const Rule& rule, const Caller& caller, std::string_view sandbox) {
  if (caller.role < rule.least) {
    Fail(Code::kPermissionDenied, "this takes {} {} key, and this one's role is {}",
         rule.least >= Role::kOwner ? "an" : "a", NameOf(rule.least), NameOf(caller.role));
  }
  if (!rule.wakes || caller.role > Role::kViewer) co_return;
  const auto record = co_await system.FindSandbox(caller.tenant, sandbox);
  if (record && record->sandbox().state() != Sandbox::RUNNING)
    Fail(Code::kPermissionDenied, "sandbox {} is paused, and a viewer's key cannot wake it",
         sandbox);
}

Task<> LogActivity(System& system, const Rule& rule, const Caller& caller, ActivityEvent event,
                   std::optional<Error> error, std::optional<Tenant> also) {
  const bool was_refused = error && !error->transient() && error->code() != Code::kInternal;
  if (!rule.is_logged || was_refused) co_return;
  *event.mutable_time() = ToTimestamp(WallNow());
  event.set_key_id(caller.key_id);
  event.set_key_name(caller.key.name());
  event.set_key_tenant(caller.key.tenant());
  event.set_tenant(caller.tenant.str());
  event.set_action(std::string(rule.action));
  event.set_target(ToValidUtf8(event.target().substr(0, kLongestTarget)));
  if (error) event.set_error(std::string(CodeName(error->code())));

  std::set<Tenant> tenants = {caller.tenant, also.value_or(caller.tenant)};
  if (!caller.key.tenant().empty()) tenants.emplace(caller.key.tenant());
  const std::string id = RandomHex(12);
  for (const Tenant& tenant : tenants) {
    if (system.store.tenants.IsBeingDeleted(tenant)) continue;
    const auto append = [&] { return system.store.activity.Append(tenant, event, id); };
    if (const auto failure = co_await Failure(Retry(append, error ? 0s : 1s)))
      LogError("cannot log an activity", {{"event", ToJson(event)}, {"error", failure->what()}});
  }
}

Task<HttpResponse> ServeCall(const Rule& rule, Call& call,
                             std::function<Task<HttpResponse>(Call&)> handler) {
  HttpRequest& http = call.http;
  http.ChargeTo(call.caller.tenant.str());
  Span span = Span::Entering(rule.action, http.head.headers.Get("traceparent").value_or(""),
                             Span::Kind::kServer);
  span.Set("http.request.method", http.head.method);
  span.Set("url.path", http.path);
  span.Set("bulkhead.tenant", call.caller.tenant.str());
  span.Set("bulkhead.key.id", call.caller.key_id);
  call.caller.traceparent = span.traceparent();

  std::optional<HttpResponse> response;
  const auto serve = [&]() -> Task<> {
    co_await Authorize(call.system, rule, call.caller, rule.wakes ? http.captures.at("id") : "");
    response = co_await call.system.revocations.Guard(call.caller, handler(call));
  };
  const std::optional<Error> error = co_await Failure(serve());
  if (rule.is_logged)
    co_await LogActivity(call.system, rule, call.caller, EventOf(call), error, call.concerns);
  if (error) {
    span.SetError(CodeName(error->code()));
    throw Error(*error);
  }
  span.Set("http.response.status_code", response->head.status);
  co_return std::move(*response);
}

}  // namespace bulkhead
