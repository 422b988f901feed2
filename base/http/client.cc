#include "base/http/client.h"

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/tls/context.h"
#include "base/tls/stream.h"

namespace bulkhead {

Task<HttpClient::Reply> HttpClient::Fetch(RequestHead head, std::string_view body) {
  co_return co_await Finish(co_await Send(std::move(head), body));
}

Task<HttpClient::Reply> HttpClient::Upload(RequestHead head, Stream& body) {
  head.headers.Add("Host", server_.ToString());
  head.headers.Add("Transfer-Encoding", "chunked");
  std::unique_ptr<Exchange> exchange = co_await TakeConnection();
  co_await exchange->stream.Write(Serialize(head));
  for (bool more = true; more;) {
    const std::string part = co_await body.Read();
    more = !co_await Failure(exchange->stream.Write(HttpChunk(part))) && !part.empty();
  }
  exchange->head = co_await exchange->reader.ReadResponse();
  co_return co_await Finish(std::move(exchange));
}

Task<HttpClient::Reply> HttpClient::Finish(std::unique_ptr<Exchange> exchange) {
  Reply reply{std::move(exchange->head), co_await exchange->reader.ReadWholeBody(1024_MiB)};
  if (exchange->reader.keep_alive()) idle_.push_back(std::move(exchange));
  co_return reply;
}

Task<std::unique_ptr<HttpClient::Exchange>> HttpClient::Send(RequestHead head,
                                                             std::string_view body) {
  if (!head.headers.Get("Host")) head.headers.Add("Host", server_.ToString());
  if (head.method != "GET") head.headers.Add("Content-Length", std::to_string(body.size()));
  const std::string wire = Serialize(head).append(body);
  std::unique_ptr<Exchange> exchange = co_await TakeConnection();
  // A server that refuses a request may stop reading it; its reply says why.
  co_await Failure(exchange->stream.Write(wire));
  exchange->head = co_await exchange->reader.ReadResponse(head.method == "HEAD");
  co_return exchange;
}

Task<std::unique_ptr<HttpClient::Exchange>> HttpClient::TakeConnection() {
  while (!idle_.empty()) {
    std::unique_ptr<Exchange> exchange = std::move(idle_.back());
    idle_.pop_back();
    char byte = 0;
    const bool still_open = read(exchange->socket->fd(), &byte, 1) < 0 && errno == EAGAIN;
    if (still_open) co_return exchange;
  }
  co_return co_await WithDeadline(10s, "connecting to the server", NewConnection());
}

Task<std::unique_ptr<HttpClient::Exchange>> HttpClient::NewConnection() {
  auto socket = std::make_unique<FdStream>(co_await Connect(server_));
  std::unique_ptr<TlsStream> tls;
  if (tls_) {
    tls = std::make_unique<TlsStream>(*socket, tls_->NewSession(server_.host, Alpn::kHttp1));
    co_await tls->Handshake();
  }
  co_return std::unique_ptr<Exchange>(new Exchange{std::move(socket), std::move(tls)});
}

}  // namespace bulkhead
