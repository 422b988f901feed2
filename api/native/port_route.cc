#include "api/native/routes.h"
#include "api/port_proxy.h"
#include "base/crypto.h"
#include "base/text.h"

namespace bulkhead {
namespace {

constexpr std::string_view kTokenHeader = "X-Bulkhead-Token";
constexpr std::string_view kTokenParameter = "bulkhead_token";

// Also removes the credential from `forwarded`.
Task<SandboxKey> AdmitToPort(System& system, HttpRequest& request, RequestHead& forwarded) {
  const std::string parameter(kTokenParameter);
  const std::string token(
      request.head.headers.Get(kTokenHeader).value_or(request.query[parameter]));
  forwarded.headers.Remove(kTokenHeader);
  const std::string_view bearer = BearerKey(request);
  if (token.empty() || bearer.starts_with("bh_")) forwarded.headers.Remove("Authorization");
  if (token.empty())
    co_return Call{system, request, co_await system.Authenticate(bearer)}.SandboxInPath();

  const std::string_view tenant = Cut(token, '.').first;
  if (const std::string& id = request.captures.at("id");
      Tenant::IsValid(tenant) && SandboxId::IsValid(id)) {
    const auto record = co_await system.store.sandboxes.records(Tenant(tenant)).Get(id);
    if (record && EqualInConstantTime(record->value.sandbox().access_token(), token)) {
      co_return SandboxKey{Tenant(tenant), SandboxId(id)};
    }
  }
  Fail(Code::kUnauthenticated, "that is not this sandbox's access token");
}

std::string TargetInGuest(const HttpRequest& request) {
  std::vector<std::string_view> parameters = Split(Cut(request.head.target, '?').second, '&');
  std::erase_if(parameters, [](std::string_view each) {
    return each.empty() || PercentDecode(Cut(each, '=').first) == kTokenParameter;
  });
  return Format("/{}{}{}", request.captures.at("path"), parameters.empty() ? "" : "?",
                Join(parameters, "&"));
}

Task<HttpResponse> ServePort(System& system, HttpRequest& request) {
  RequestHead head{request.head.method, TargetInGuest(request), request.head.headers};
  const SandboxKey key = co_await AdmitToPort(system, request, head);
  request.ChargeTo(key.tenant.str());
  const uint16_t port = ParsePort(request.captures.at("port"));
  head.headers.Remove("Host");
  head.headers.Add("Host", Format("localhost:{}", port));  // Development servers refuse any other.
  WorkerAnswer way = co_await system.sandboxes.ReachAgent(key);
  try {
    co_return co_await ProxyToPort(std::move(way), {port}, request, std::move(head));
  } catch (const Error& error) {
    if (error.code() != Code::kTimedOut) throw;
    HttpResponse response = HttpResponse::ForError({Code::kUnavailable, error.what()});
    response.head.status = 502;
    co_return response;
  }
}

}  // namespace

void AddPortRoute(Router& router, System& system) {
  router.Add("*", "/v1/sandboxes/{id}/ports/{port}/{path...}",
             [&system](HttpRequest& request) { return ServePort(system, request); });
}

}  // namespace bulkhead
