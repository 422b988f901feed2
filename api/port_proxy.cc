#include "api/port_proxy.h"

#include "base/text/text.h"
#include "base/tls/context.h"
#include "base/tls/stream.h"

namespace bulkhead {
namespace {

void RemoveHopByHop(Headers& headers) {
  for (const char* name : {"Connection", "Content-Length", "Expect", "Keep-Alive",
                           "Proxy-Connection", "TE", "Trailer", "Transfer-Encoding", "Upgrade"}) {
    headers.Remove(name);
  }
}

// A server that knows itself only as localhost sends its visitors there.
void KeepRedirectHere(Headers& reply, uint16_t port) {
  const std::string location(reply.Get("Location").value_or(""));
  for (const char* host : {"localhost", "127.0.0.1", "0.0.0.0"}) {
    const std::string origin = Format("http://{}:{}/", host, port);
    if (!location.starts_with(origin)) continue;
    reply.Remove("Location");
    // With two slashes it would name a host.
    const size_t path = std::min(location.find_first_not_of("/\\", origin.size()), location.size());
    reply.Add("Location", '/' + location.substr(path));
  }
}

class GuestServer {
 public:
  explicit GuestServer(AgentCall dial) : agent_(std::move(dial)) {}

  Task<> AwaitConnection() { return Discard(agent_.NextWithTimeout()); }

  Task<> Begin(bool tls) {
    if (tls) {
      static const TlsClient kClient;
      tls_.emplace(agent_.stream().stream(), kClient.NewUnverifiedSession(),
                   std::string(agent_.stream().reader().buffered()));
      co_await tls_->Handshake();
      decrypted_.emplace(*tls_);
    }
    reader_.emplace(input());
  }

  Stream& stream() { return tls_ ? *tls_ : agent_.stream().stream(); }
  BufferedReader& input() { return decrypted_ ? *decrypted_ : agent_.stream().reader(); }
  HttpReader& reader() { return *reader_; }

 private:
  AgentCall agent_;
  std::optional<TlsStream> tls_;
  std::optional<BufferedReader> decrypted_;
  std::optional<HttpReader> reader_;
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

Task<ResponseHead> Exchange(GuestServer& server, bool tls, HttpRequest& request, RequestHead head) {
  const bool websocket =
      EqualsIgnoringCase(request.head.headers.Get("Upgrade").value_or(""), "websocket");
  ResponseHead answer;
  const auto send = [&]() -> Task<> {
    const auto error =
        co_await Failure(SendRequest(request, std::move(head), websocket, server.stream()));
    if (error && error->code() == Code::kTimedOut) throw Error(*error);  // The client has stalled.
    // Otherwise the server may have answered early.
    co_await Forever();
  };
  const auto receive = [&]() -> Task<> {
    do {
      answer = co_await server.reader().ReadResponse(request.head.method == "HEAD");
    } while (answer.status < 200 && !(websocket && answer.status == 101));
  };
  co_await server.Begin(tls);
  co_await Race(send(), receive());
  co_return answer;
}

}  // namespace

uint16_t ParsePort(std::string_view text) {
  const uint16_t port = ParseNumber<uint16_t>(text).value_or(0);
  if (port == 0) Fail(Code::kInvalidArgument, "{} is not a port", Quote(text));
  return port;
}

Task<HttpResponse> TunnelToPort(WorkerAnswer way, uint16_t port, MemoryAccount account) {
  guest::Request dial;
  dial.set_dial(port);
  const auto server = std::make_shared<GuestServer>(
      co_await AgentCall::Start(std::move(way), dial, std::move(account)));
  co_await server->AwaitConnection();
  HttpResponse response{.head = {101, {{{"Connection", "Upgrade"}, {"Upgrade", "tcp"}}}}};
  response.take_over = [server](BufferedReader& from_client, Stream& client) {
    return Splice(from_client, client, server->input(), server->stream());
  };
  co_return response;
}

Task<HttpResponse> ProxyToPort(WorkerAnswer way, uint16_t port, PageOrigin origin,
                               HttpRequest& request, RequestHead head) {
  const bool tls = std::ranges::count(way.reply.sandbox().ports().tls_ports(), port) > 0;
  ConfineRequest(head.headers, origin);
  guest::Request dial;
  dial.set_dial(port);
  const auto server = std::make_shared<GuestServer>(
      co_await AgentCall::Start(std::move(way), dial, request.memory()));
  co_await server->AwaitConnection();

  HttpResponse response;
  try {
    response.head =
        co_await WithDeadline(10min, "it", Exchange(*server, tls, request, std::move(head)));
  } catch (const Error& error) {
    Fail(Code::kTimedOut, "the server on port {} gave no answer: {}", port, error.what());
  }
  ConfineReply(response.head.headers, origin);
  if (origin == PageOrigin::kOwn) KeepRedirectHere(response.head.headers, port);
  if (response.head.status == 101) {
    response.take_over = [server](BufferedReader& from_client, Stream& client) {
      return Splice(from_client, client, server->input(), server->stream());
    };
  } else {
    RemoveHopByHop(response.head.headers);
    response.stream = [server](const HttpResponse::Emit& emit) -> Task<> {
      for (std::string part; !(part = co_await server->reader().ReadBody()).empty();)
        co_await emit(part);
    };
  }
  co_return response;
}

}  // namespace bulkhead
