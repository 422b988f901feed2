// Proxies HTTP, WebSocket included, to a server in a sandbox.
//
// Each request has a guest connection of its own and is written anew, so that the guest never sees
// the credential that admitted it, nor a later request on the client's connection.
#include "api/agent_call.h"
#include "api/native/routes.h"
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

void RemoveHopByHop(Headers& headers) {
  for (const char* name : {"Connection", "Content-Length", "Expect", "Keep-Alive",
                           "Proxy-Connection", "TE", "Trailer", "Transfer-Encoding", "Upgrade"}) {
    headers.Remove(name);
  }
}

struct GuestServer {
  explicit GuestServer(AgentCall call) : agent(std::move(call)) {}
  Stream& stream() { return agent.stream().stream(); }

  AgentCall agent;
  HttpReader reader{agent.stream().reader()};
};

Task<> SendRequest(HttpRequest& request, RequestHead head, bool websocket, Stream& server) {
  const bool chunked = request.head.headers.Get("Transfer-Encoding").has_value();
  RemoveHopByHop(head.headers);
  head.headers.Add("Connection", websocket ? "Upgrade" : "close");
  if (websocket) head.headers.Add("Upgrade", "websocket");
  if (chunked) head.headers.Add("Transfer-Encoding", "chunked");
  if (const auto length = request.head.headers.Get("Content-Length"); length && !chunked)
    head.headers.Add("Content-Length", *length);
  co_await server.Write(Serialize(head));
  for (std::string part; !(part = co_await request.ReadSome()).empty();)
    co_await server.Write(chunked ? HttpChunk(part) : part);
  if (chunked) co_await server.Write(HttpChunk({}));
}

Task<HttpResponse> ProxyToPort(System& system, HttpRequest& request) {
  RequestHead head{request.head.method, TargetInGuest(request), request.head.headers};
  const SandboxKey key = co_await AdmitToPort(system, request, head);
  const auto port = ParseNumber<uint16_t>(request.captures.at("port"));
  if (!port || *port == 0)
    Fail(Code::kInvalidArgument, "{} is not a port", Quote(request.captures.at("port")));
  head.headers.Remove("Host");
  head.headers.Add("Host", Format("localhost:{}", *port));  // Development servers refuse any other.

  guest::Request dial;
  dial.set_dial(*port);
  const auto server =
      std::make_shared<GuestServer>(co_await AgentCall::Start(system.sandboxes, key, dial));
  co_await server->agent.NextSoon();
  const bool websocket =
      EqualsIgnoringCase(request.head.headers.Get("Upgrade").value_or(""), "websocket");
  const bool head_only = request.head.method == "HEAD";

  HttpResponse response;
  const auto send = [&]() -> Task<> {
    co_await Failure(SendRequest(request, std::move(head), websocket,
                                 server->stream()));  // It may answer early.
    co_await Forever();
  };
  const auto receive = [&]() -> Task<> {
    do {
      response.head = co_await server->reader.ReadResponse(head_only);
    } while (response.head.status < 200 && !(websocket && response.head.status == 101));
  };
  if (const auto error = co_await Failure(WithDeadline(10min, "it", Race(send(), receive())))) {
    response = HttpResponse::ForError(
        {Code::kUnavailable,
         Format("the server on port {} gave no answer: {}", *port, error->what())});
    response.head.status = 502;
  } else if (response.head.status == 101) {
    response.take_over = [server](BufferedReader& from_client, Stream& client) {
      return Splice(from_client, client, server->agent.stream().reader(), server->stream());
    };
  } else {
    RemoveHopByHop(response.head.headers);
    response.stream = [server](const HttpResponse::Emit& emit) -> Task<> {
      for (std::string part; !(part = co_await server->reader.ReadBody()).empty();)
        co_await emit(part);
    };
  }
  co_return response;
}

}  // namespace

void AddPortRoute(Router& router, System& system) {
  router.Add("*", "/v1/sandboxes/{id}/ports/{port}/{path...}",
             [&system](HttpRequest& request) { return ProxyToPort(system, request); });
}

}  // namespace bulkhead
