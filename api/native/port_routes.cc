#include "api/access/gate.h"
#include "api/client/sandbox_tokens.h"
#include "api/native/routes.h"
#include "api/port_proxy.h"
#include "api/preview.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr const char* kPortRoute = "/v1/sandboxes/{id}/ports/{port}/{path...}";

std::string TargetInGuest(const HttpRequest& request) {
  return WithoutToken(
      Format("/{}?{}", request.captures.at("path"), Cut(request.head.target, '?').second));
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
    const Caller caller = co_await Identify(system, request, BearerKey(request));
    co_await Authorize(system, RuleFor(Format("* {}", kPortRoute)), caller, "");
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

Task<HttpResponse> GetPreview(Call& call) {
  const uint16_t port = ParsePort(call.http.captures.at("port"));
  if (port == 49983 || port == 49999)
    Fail(Code::kInvalidArgument,
         "E2B's services have port {}; use another, or `bulkhead sandbox forward`", port);
  const Sandbox sandbox = co_await call.system.sandboxes.Get(call.SandboxInPath());
  const std::string scheme = SchemeOf(call.http, call.system.config);
  const uint16_t usual = scheme == "https://" ? 443 : 80;
  const Endpoint ours =
      Endpoint::Parse(call.http.head.headers.Get("Host").value_or("localhost"), usual);
  const Endpoint domain = Endpoint::Parse(call.system.config.e2b().domain(), ours.port);
  Preview preview;
  preview.set_url(Format("{}{}-{}.{}/", scheme, port, sandbox.id(),
                         domain.port == usual ? domain.host : domain.ToString()));
  if (!sandbox.ports().open()) {
    *preview.mutable_url() +=
        Format("?{}={}", kTokenParameter,
               TokenOf(ForPort(sandbox, port), TokenKind::kAccess, call.caller));
  }
  co_return co_await Reply(200, std::move(preview));
}

Task<HttpResponse> OpenTunnel(Call& call) {
  const uint16_t port = ParsePort(call.http.captures.at("port"));
  const SandboxKey key = call.SandboxInPath();
  co_await call.system.sandboxes.Get(key);
  if (!EqualsIgnoringCase(call.http.head.headers.Get("Upgrade").value_or(""), "tcp"))
    Fail(Code::kInvalidArgument, "a tunnel takes the header `Upgrade: tcp`");
  co_return co_await TunnelToPort(co_await call.system.sandboxes.ReachAgent(key), port,
                                  call.http.memory());
}

}  // namespace

void AddPortRoutes(NativeRoutes& routes) {
  routes.Add("GET", "/v1/sandboxes/{id}/previews/{port}", GetPreview);
  routes.Add("GET", "/v1/sandboxes/{id}/tunnels/{port}", OpenTunnel);
  System& system = routes.system();
  routes.router().Add("*", kPortRoute,
                      [&system](HttpRequest& request) { return ServePort(system, request); });
}

}  // namespace bulkhead
