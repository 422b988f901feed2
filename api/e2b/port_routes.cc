// Requests for a server in a sandbox, or for its code interpreter.
#include "api/e2b/description.h"
#include "api/e2b/interpreter_routes.h"
#include "api/e2b/visit.h"
#include "api/port_proxy.h"
#include "store/api_keys.h"

namespace bulkhead::e2b {
namespace {

constexpr uint16_t kInterpreterPort = 49999;
constexpr std::string_view kTrafficTokenHeader = "E2B-Traffic-Access-Token";

// The SDKs send the agent token only with code, so the other routes must take the lesser one.
Task<Visit> AdmitToInterpreter(System& system, HttpRequest& request, const Address& address) {
  const auto token = request.head.headers.Get(kTrafficTokenHeader);
  if (!token || !request.path.starts_with("/contexts"))
    co_return co_await Visit::ByToken(system, request);
  const std::optional<SandboxRecord> record = co_await FindRecord(system, *token, address.id);
  if (!record) FailSandboxGone();
  if (!IsToken(*token, TrafficToken(record->sandbox())))
    Fail(Code::kUnauthenticated, "that is not this sandbox's traffic access token");
  co_return Visit::Of(system, request, TenantOfToken(*token), *record);
}

Task<Visit> AdmitToServer(Routes& routes, HttpRequest& request, const Address& address) {
  System& system = routes.system();
  const std::string_view token = request.head.headers.Get(kTrafficTokenHeader).value_or("");
  std::optional<SandboxRecord> record = co_await FindRecord(system, token, address.id);
  if (record && IsToken(token, TrafficToken(record->sandbox())))
    co_return Visit::Of(system, request, TenantOfToken(token), *record);

  if (!SandboxId::IsValid(address.id)) FailSandboxGone();
  const auto key = co_await routes.directory().FindById(SandboxId(address.id));
  if (!key) FailSandboxGone();
  record = co_await FindRecord(system, key->tenant.str(), address.id);
  if (!record) FailSandboxGone();
  if (!record->sandbox().ports().open())
    Fail(Code::kPermissionDenied, "send this sandbox's traffic access token as {}",
         kTrafficTokenHeader);
  co_return Visit::Of(system, request, key->tenant, *record);
}

RequestHead HeadForGuest(const Visit& visit, uint16_t port) {
  RequestHead head = visit.http.head;
  Headers& headers = head.headers;
  for (const std::string_view name : {kSandboxIdHeader, kSandboxPortHeader, kTrafficTokenHeader})
    headers.Remove(name);
  // The guest's server may have a use of its own for headers of these names.
  if (FromE2bKey(headers.Get("X-API-Key").value_or("")).starts_with("bh_"))
    headers.Remove("X-API-Key");
  if (FromE2bKey(BearerKey(visit.http)).starts_with("bh_")) headers.Remove("Authorization");
  if (IsToken(headers.Get(kAgentTokenHeader).value_or(""), visit.sandbox.agent_token()))
    headers.Remove(kAgentTokenHeader);
  if (const std::string& mask = visit.sandbox.ports().host(); !mask.empty()) {
    headers.Remove("X-Forwarded-Host");
    headers.Add("X-Forwarded-Host", visit.http.head.headers.Get("Host").value_or(""));
    headers.Remove("Host");
    headers.Add("Host", ReplaceAll(mask, "${PORT}", std::to_string(port)));
  }
  return head;
}

Task<HttpResponse> ServePort(Routes& routes, HttpRequest& request) {
  const Address address = Address::Of(request.head.headers, routes.system().config).value();
  const uint16_t port = ParsePort(address.port);
  if (port == kInterpreterPort) {
    const Visit visit = co_await AdmitToInterpreter(routes.system(), request, address);
    co_return co_await ServeInterpreter(routes.system(), request, visit.key);
  }
  const Visit visit = co_await AdmitToServer(routes, request, address);
  const bool tls = std::ranges::count(visit.sandbox.ports().tls_ports(), port) > 0;
  try {
    co_return co_await ProxyToPort(co_await visit.ReachAgent(), {port, tls}, request,
                                   HeadForGuest(visit, port));
  } catch (const Error& error) {
    if (error.code() != Code::kNotFound) throw;
  }
  Fail(Code::kUnavailable, "The sandbox is running but port is not open: {}", port);
}

}  // namespace

void AddPortRoutes(Routes& routes) {
  const auto is_for_port = [&config = routes.system().config](const HttpRequest& request) {
    const std::optional<Address> address = Address::Of(request.head.headers, config);
    return address && ParseNumber<uint16_t>(address->port) != kEnvdPort;
  };
  routes.router().Divert(is_for_port, [&routes](HttpRequest& request) {
    return Answer(AsProxy(ServePort(routes, request)));
  });
}

}  // namespace bulkhead::e2b
