#include "api/client/sandbox_tokens.h"
#include "api/native/routes.h"
#include "api/port_proxy.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr std::string_view kTokenHeader = "X-Bulkhead-Token";
constexpr const char* kTokenParameter = "bulkhead_token";

std::string TargetInGuest(const HttpRequest& request) {
  std::vector<std::string_view> parameters = Split(Cut(request.head.target, '?').second, '&');
  std::erase_if(parameters, [](std::string_view each) {
    return each.empty() || PercentDecode(Cut(each, '=').first) == kTokenParameter;
  });
  return Format("/{}{}{}", request.captures.at("path"), parameters.empty() ? "" : "?",
                Join(parameters, "&"));
}

RequestHead HeadForServer(const HttpRequest& request, uint16_t port) {
  RequestHead head{request.head.method, TargetInGuest(request), request.head.headers};
  // A link may be followed in a browser, which then adds the password that it knows for our host.
  if (request.query.contains(kTokenParameter) && BearerKey(request).empty())
    head.headers.Remove("Authorization");
  head.headers.Remove("Host");
  head.headers.Add("Host", Format("localhost:{}", port));  // Development servers refuse any other.
  return head;
}

Task<HttpResponse> Forward(Call call) {
  const SandboxKey key = call.SandboxInPath();
  call.http.ChargeTo(key.tenant.str());
  const uint16_t port = ParsePort(call.http.captures.at("port"));
  RequestHead head = HeadForServer(call.http, port);
  RemoveCredentials(head.headers, key.tenant, call.system.config.api().admin_key());
  WorkerAnswer way = co_await call.system.sandboxes.ReachAgent(key);
  try {
    co_return co_await ProxyToPort(std::move(way), port, PageOrigin::kApi, call.http,
                                   std::move(head));
  } catch (const Error& error) {
    if (error.code() != Code::kTimedOut) throw;
    HttpResponse response = HttpResponse::ForError({Code::kUnavailable, error.what()});
    response.head.status = 502;
    co_return response;
  }
}

Task<HttpResponse> ServePort(System& system, HttpRequest& request) {
  const auto parameter = request.query.find(kTokenParameter);
  const std::string_view token =
      request.head.headers.Get(kTokenHeader)
          .value_or(parameter == request.query.end() ? std::string_view() : parameter->second);
  if (token.empty()) {
    const Caller caller = co_await system.Authenticate(BearerKey(request));
    co_return co_await system.revocations.Guard(caller, Forward({system, request, caller}));
  }
  if (const auto record =
          co_await system.FindSandbox(TenantOfToken(token), request.captures.at("id"))) {
    const Sandbox& sandbox = record->sandbox();
    if (const auto holder =
            co_await FindHolder(system.callers, sandbox, TokenKind::kAccess, token)) {
      co_return co_await system.revocations.Guard(*holder, sandbox,
                                                  Forward({system, request, *holder}));
    }
  }
  Fail(Code::kUnauthenticated, "that is not this sandbox's access token, or it was revoked");
}

}  // namespace

void AddPortRoute(Router& router, System& system) {
  router.Add("*", "/v1/sandboxes/{id}/ports/{port}/{path...}",
             [&system](HttpRequest& request) { return ServePort(system, request); });
}

}  // namespace bulkhead
