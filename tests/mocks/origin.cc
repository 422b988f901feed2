#include "tests/mocks/origin.h"

#include <openssl/ssl.h>
#include <sys/socket.h>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/defer.h"
#include "base/tls/stream.h"
#include "gateway/tls/client_hello.h"

namespace bulkhead {

std::string MockOrigin::Response(std::string_view body, std::string_view headers, int status) {
  return Format("HTTP/1.1 {} Mock\r\nContent-Length: {}\r\n{}\r\n{}", status, body.size(), headers,
                body);
}

MockOrigin::MockOrigin(const std::vector<uint16_t>& ports) {
  AnswerWith(Response("hello"));
  for (const uint16_t port : ports) {
    listeners_.Spawn(ServeConnections(Listen(Format("0.0.0.0:{}", port)), 1000, [this](Fd socket) {
      return Discard(Failure(Serve(std::move(socket))));
    }));
  }
}

void MockOrigin::AnswerWith(std::string response) {
  handler = [response = std::move(response)](const SeenRequest&, Peer peer) {
    return peer.stream.Write(response);
  };
}

Task<> MockOrigin::Serve(Fd socket) {
  ++connections;
  ++open_connections;
  const Defer closed([this] { --open_connections; });
  const std::string address = LocalEndpoint(socket).host;
  FdStream plain(std::move(socket));
  char first = 0;
  while (recv(plain.fd(), &first, 1, MSG_PEEK) < 0 && errno == EAGAIN) co_await plain.Readable();

  std::optional<TlsStream> tls;
  if (gateway::BeginsTls({&first, 1})) {
    gateway::ClientHelloReader reader;
    std::optional<gateway::ClientHello> hello;
    std::string received;
    for (std::string bytes; !hello; hello = reader.Feed(bytes), received += bytes) {
      bytes = co_await plain.Read();
      if (bytes.empty()) co_return;
    }
    const std::string asked = hello->server_name ? hello->server_name->text() : address;
    const OpenSsl<SSL> model =
        authority_.Impersonate(egress::Host::Parse(certified_name.value_or(asked)).value());
    static const TlsServer kHttp1Only(Alpn::kHttp1);
    tls.emplace(
        plain,
        kHttp1Only.NewSession(*SSL_get_certificate(model.get()), *SSL_get_privatekey(model.get())),
        received);
    co_await tls->Handshake();
  }
  Stream& stream = tls ? static_cast<Stream&>(*tls) : plain;
  BufferedReader input(stream);
  HttpReader reader(input);
  while (std::optional<RequestHead> head = co_await reader.ReadRequest()) {
    const SeenRequest request{*head, co_await reader.ReadWholeBody(64_MiB), address,
                              tls.has_value()};
    requests.push_back(request);
    const Handler current = handler;
    co_await current(request, {stream, input});
  }
}

}  // namespace bulkhead
