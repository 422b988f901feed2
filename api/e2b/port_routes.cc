// Requests for a server in a sandbox, or for its code interpreter.
#include "api/e2b/interpreter_routes.h"
#include "api/e2b/visit.h"
#include "api/port_proxy.h"
#include "api/preview.h"

namespace bulkhead::e2b {
namespace {

constexpr uint16_t kInterpreterPort = 49999;

// The SDKs send the agent token only with code, so the other routes must take the lesser one.
Task<Visit> AdmitToInterpreter(System& system, HttpRequest& request) {
  const bool lesser =
      request.head.headers.Get(kTrafficTokenHeader) && request.path.starts_with("/contexts");
  return Visit::ByToken(system, request, lesser ? TokenKind::kTraffic : TokenKind::kAgent);
}

struct PreviewVisit {
  Visit visit;
  std::string token;
};

Task<std::optional<PreviewVisit>> AdmitToPreview(System& system, HttpRequest& request,
                                                 const Address& address) {
  if (address.origin != PageOrigin::kOwn) co_return std::nullopt;
  for (const std::string& token : PreviewTokens(request)) {
    const std::optional<Tenant> tenant = TenantOfToken(token);
    const std::optional<SandboxRecord> record = co_await system.FindSandbox(tenant, address.id);
    if (!record) continue;
    for (const Sandbox& seeds :
         {ForPort(record->sandbox(), ParsePort(address.port)), record->sandbox()}) {
      if (const auto holder = co_await FindHolder(system.callers, seeds, TokenKind::kAccess, token))
        co_return PreviewVisit{Visit::Of(system, request, *tenant, *record, holder), token};
    }
  }
  co_return std::nullopt;
}

Task<Visit> AdmitToServer(System& system, HttpRequest& request, const Address& address) {
  if (!SandboxId::IsValid(address.id)) FailSandboxGone();
  // A token that is sent says which tenant is meant, even if it is no longer good.
  const std::string_view token = request.head.headers.Get(kTrafficTokenHeader).value_or("");
  std::optional<Tenant> tenant = TenantOfToken(token);
  if (!tenant) tenant = co_await system.directory.FindTenant(SandboxId(address.id));
  const std::optional<SandboxRecord> record = co_await system.FindSandbox(tenant, address.id);
  if (!record) FailSandboxGone();
  const Sandbox& sandbox = record->sandbox();
  if (sandbox.ports().open()) co_return Visit::Of(system, request, *tenant, *record, std::nullopt);
  const auto holder = co_await FindHolder(system.callers, sandbox, TokenKind::kTraffic, token);
  if (!holder)
    Fail(Code::kPermissionDenied,
         "open the link that `bulkhead sandbox url` prints, or send this sandbox's traffic access "
         "token as {}",
         kTrafficTokenHeader);
  co_return Visit::Of(system, request, *tenant, *record, holder);
}

RequestHead HeadForGuest(const Visit& visit, uint16_t port) {
  RequestHead head = visit.http.head;
  if (visit.http.query.contains(kTokenParameter)) head.target = WithoutToken(head.target);
  Headers& headers = head.headers;
  for (const std::string_view name : {kSandboxIdHeader, kSandboxPortHeader}) headers.Remove(name);
  RemoveCredentials(headers, visit.key.tenant, visit.system.config.api().admin_key());
  if (const std::string& mask = visit.sandbox.ports().host(); !mask.empty()) {
    headers.Remove("X-Forwarded-Host");
    headers.Add("X-Forwarded-Host", visit.http.head.headers.Get("Host").value_or(""));
    headers.Remove("Host");
    headers.Add("Host", ReplaceAll(mask, "${PORT}", std::to_string(port)));
  }
  return head;
}

Task<HttpResponse> ForwardToServer(const Visit& visit, uint16_t port, PageOrigin origin) {
  try {
    co_return co_await ProxyToPort(co_await visit.ReachAgent(), port, origin, visit.http,
                                   HeadForGuest(visit, port));
  } catch (const Error& error) {
    if (error.code() != Code::kNotFound) throw;
  }
  Fail(Code::kUnavailable, "The sandbox is running but port is not open: {}", port);
}

Task<HttpResponse> ServePort(System& system, HttpRequest& request) {
  const Address address = Address::Of(request.head.headers, system.config).value();
  const uint16_t port = ParsePort(address.port);
  if (port == kInterpreterPort) {
    const Visit visit = co_await AdmitToInterpreter(system, request);
    co_return co_await visit.Guard(ServeInterpreter(system, request, visit.key));
  }
  if (const auto preview = co_await AdmitToPreview(system, request, address)) {
    if (auto redirect = TradeForCookie(request, preview->token, system.config))
      co_return std::move(*redirect);
    co_return co_await preview->visit.Guard(ForwardToServer(preview->visit, port, address.origin));
  }
  const Visit visit = co_await AdmitToServer(system, request, address);
  co_return co_await visit.Guard(ForwardToServer(visit, port, address.origin));
}

}  // namespace

void AddPortRoutes(Routes& routes) {
  const auto is_for_port = [&config = routes.system().config](const HttpRequest& request) {
    const std::optional<Address> address = Address::Of(request.head.headers, config);
    return address && ParseNumber<uint16_t>(address->port) != kEnvdPort;
  };
  routes.router().Divert(is_for_port, [&routes](HttpRequest& request) {
    return Answer(AsProxy(ServePort(routes.system(), request)));
  });
}

}  // namespace bulkhead::e2b
