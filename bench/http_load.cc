#include "bench/http_load.h"

#include "base/async/combinators.h"
#include "base/http/reader.h"
#include "base/tls/stream.h"

namespace bulkhead {
namespace {

struct LoadConnection {
  LoadConnection(const HttpLoad& load, std::unique_ptr<Stream> connected)
      : transport(std::move(connected)),
        tls(*transport, load.tls.NewSession(load.host, Alpn::kHttp1)) {}

  Task<> Ask(std::string_view request) {
    co_await tls.Write(request);
    const int status = (co_await reader.ReadResponse()).status;
    if (status != 200) Fail(Code::kInternal, "HTTP {}: {}", status, co_await reader.ReadBody());
  }

  std::unique_ptr<Stream> transport;
  TlsStream tls;
  BufferedReader input{tls};
  HttpReader reader{input};
};

std::string GetRequest(const HttpLoad& load, const std::string& path, const char* connection) {
  return Serialize(RequestHead{"GET",
                               path,
                               {{{"Host", load.host},
                                 {"User-Agent", "bench"},
                                 {"Accept", "*/*"},
                                 {"Connection", connection}}}});
}

Task<> GetUntil(const HttpLoad& load, const std::string& request, Time end, uint64_t& count) {
  LoadConnection connection(load, co_await load.connect());
  co_await connection.tls.Handshake();
  do {
    co_await connection.Ask(request);
    while (!connection.reader.done()) co_await connection.reader.ReadBody();
    ++count;
  } while (Now() < end);
}

}  // namespace

Task<uint64_t> HttpLoad::Repeat(std::string path, int connections, Duration span) const {
  const std::string request = GetRequest(*this, path, "keep-alive");
  uint64_t count = 0;
  std::vector<Task<>> clients;
  clients.reserve(connections);
  for (int i = 0; i < connections; ++i)
    clients.push_back(GetUntil(*this, request, Now() + span, count));
  co_await All(std::move(clients));
  co_return count;
}

Task<uint64_t> HttpLoad::Reconnect(std::string path, int clients, Duration span) const {
  const std::string request = GetRequest(*this, path, "keep-alive");
  const Time end = Now() + span;
  uint64_t count = 0;
  const auto client = [&]() -> Task<> {
    while (Now() < end) co_await GetUntil(*this, request, /*end=*/Time(), count);
  };
  std::vector<Task<>> all;
  std::generate_n(std::back_inserter(all), clients, std::ref(client));
  co_await All(std::move(all));
  co_return count;
}

Task<uint64_t> HttpLoad::Download(std::string path) const {
  LoadConnection connection(*this, co_await connect());
  co_await connection.tls.Handshake();
  co_await connection.Ask(GetRequest(*this, path, "close"));
  const uint64_t size = connection.reader.content_length().value();
  // The rest is counted but not decrypted, or the client would work as hard as what it measures.
  uint64_t received = connection.input.buffered().size();
  for (std::string bytes; !(bytes = co_await connection.transport->Read()).empty();)
    received += bytes.size();
  if (received < size) Fail(Code::kInternal, "only {} of {} bytes came", received, size);
  co_return size;
}

}  // namespace bulkhead
