#include "gateway/net/upstream_proxy.h"

#include <sys/socket.h>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/text/base64.h"
#include "base/text/text.h"

namespace bulkhead::gateway {
namespace {

// A byte at a time, since what follows the head is the origin's.
Task<int> ReadStatus(FdStream& proxy) {
  std::string head;
  while (!head.ends_with("\r\n\r\n") && head.size() < 16_KiB) {
    char next = 0;
    const ssize_t count = recv(proxy.fd(), &next, 1, 0);
    if (count > 0) {
      head += next;
    } else if (count < 0 && errno == EAGAIN) {
      co_await proxy.Readable();
    } else {
      break;
    }
  }
  const std::optional<int> status = ParseNumber<int>(Cut(head, ' ').second.substr(0, 3));
  if (!status || !head.ends_with("\r\n\r\n"))
    Fail(Code::kUnavailable, "the operator's proxy gave no answer");
  co_return *status;
}

}  // namespace

UpstreamProxy::UpstreamProxy(const Config::Gateway& config) {
  try {
    if (!config.proxy().empty()) url_ = Url::Parse(config.proxy(), "http", 80);
  } catch (const Error&) {  // It is not quoted: it may hold a password.
    Fail(Code::kInvalidArgument, "gateway.proxy must look like http://[USER:PASSWORD@]HOST:PORT");
  }
  for (const std::string& entry : config.no_proxy()) {
    const auto pattern = egress::HostPattern::Parse(entry.starts_with('.') ? '*' + entry : entry);
    if (!pattern)
      Fail(Code::kInvalidArgument, "gateway.no_proxy: {} is not a name, *.suffix or range",
           Quote(entry));
    exceptions_.push_back(*pattern);
  }
}

bool UpstreamProxy::Carries(const Host& host, const Route& route) const {
  const auto is_excepted = [&](const egress::HostPattern& pattern) {
    return pattern.Matches(host) || pattern.Covers(route.address);
  };
  return url_ && IsPublic(route.address) && std::ranges::none_of(exceptions_, is_excepted);
}

Task<Fd> UpstreamProxy::Connect(const Route& route) const {
  const std::string place = Endpoint{route.address.ToString(), route.port}.ToString();
  RequestHead head{"CONNECT", place};
  head.headers.Add("Host", place);
  if (!url_->user.empty())
    head.headers.Add("Proxy-Authorization", "Basic " + ToBase64(url_->user + ':' + url_->password));
  // A guest is told what went wrong, so that must not name the proxy.
  std::optional<Fd> socket;
  if (co_await Failure(StoreResult(bulkhead::Connect(url_->endpoint), socket)))
    Fail(Code::kUnavailable, "the operator's proxy cannot be reached");
  FdStream proxy(Duplicate(*socket));
  co_await proxy.Write(Serialize(head));
  const int status = co_await ReadStatus(proxy);
  if (status / 100 != 2) Fail(Code::kUnavailable, "the operator's proxy answered {}", status);
  co_return std::move(*socket);
}

}  // namespace bulkhead::gateway
