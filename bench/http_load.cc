#include "bench/http_load.h"

#include "base/async/combinators.h"
#include "base/http/reader.h"
#include "base/tls/stream.h"

namespace bulkhead {
namespace {

struct Tally {
  uint64_t requests = 0;
  uint64_t bytes = 0;
};

// At least one request, on one connection.
Task<> GetUntil(const HttpLoad& load, const std::string& path, Time end, Tally& tally) {
  const std::unique_ptr<Stream> transport = co_await load.connect();
  TlsStream stream(*transport, load.tls.NewSession(load.host, Alpn::kHttp1));
  co_await stream.Handshake();
  BufferedReader input(stream);
  HttpReader reader(input);
  const std::string request = Serialize(RequestHead{
      "GET", path, {{{"Host", load.host}, {"User-Agent", "bench"}, {"Accept", "*/*"}}}});
  do {
    co_await stream.Write(request);
    const int status = (co_await reader.ReadResponse()).status;
    if (status != 200) Fail(Code::kInternal, "HTTP {}: {}", status, co_await reader.ReadBody());
    while (!reader.done()) tally.bytes += (co_await reader.ReadBody()).size();
    ++tally.requests;
  } while (Now() < end);
}

}  // namespace

Task<uint64_t> HttpLoad::Repeat(std::string path, int connections, Duration span) const {
  Tally tally;
  std::vector<Task<>> clients;
  clients.reserve(connections);
  for (int i = 0; i < connections; ++i)
    clients.push_back(GetUntil(*this, path, Now() + span, tally));
  co_await All(std::move(clients));
  co_return tally.requests;
}

Task<uint64_t> HttpLoad::Download(std::string path) const {
  Tally tally;
  co_await GetUntil(*this, path, Now(), tally);
  co_return tally.bytes;
}

}  // namespace bulkhead
