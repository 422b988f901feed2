// The proxy through which a company's network lets connections out.
//
// It is asked for an address that the gateway has judged, and never for a name, which it might
// resolve to something inside.
#pragma once

#include "base/http/message.h"
#include "base/io/socket.h"
#include "gateway/policy/grants.h"

namespace bulkhead::gateway {

class UpstreamProxy {
 public:
  // Throws kInvalidArgument, naming the key.
  explicit UpstreamProxy(const Config::Gateway& config);

  // What is not public is reached directly, since at the proxy it would be another place.
  bool Carries(const Host& host, const Route& route) const;
  // A connection whose next bytes are the route's own.
  Task<Fd> Connect(const Route& route) const;

 private:
  std::optional<Url> url_;
  std::vector<egress::HostPattern> exceptions_;
};

}  // namespace bulkhead::gateway
