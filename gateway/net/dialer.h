// The only code in the gateway that connects outwards.
#pragma once

#include <functional>

#include "base/io/fd_stream.h"
#include "base/tls/context.h"
#include "base/tls/stream.h"
#include "gateway/net/upstream_proxy.h"
#include "gateway/policy/grants.h"

namespace bulkhead::gateway {

struct Upstream {
  Upstream(Fd fd, Route taken) : socket(std::move(fd)), route(taken) {}
  Stream& stream() { return tls ? static_cast<Stream&>(*tls) : socket; }

  FdStream socket;
  Route route;
  std::optional<TlsStream> tls;
};

class Dialer {
 public:
  // Throws a Refusal to rule that route out.
  using Admit = std::function<void(const Route&)>;

  Dialer(const Config::Gateway& config, std::vector<Route> control_plane);

  // Resolves the name itself, and asks `admit` about each address just before it connects to that
  // address. With `tls`, the result has been verified to be the host.
  Task<std::unique_ptr<Upstream>> Dial(const Destination& to, std::optional<Alpn> tls,
                                       Admit admit) const;

 private:
  Task<std::vector<Route>> FindRoutes(const Destination& to) const;

  Grants grants_;
  UpstreamProxy proxy_;
  std::string dns_servers_;
  TlsClient tls_;
};

}  // namespace bulkhead::gateway
