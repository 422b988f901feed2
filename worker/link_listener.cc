#include "worker/link_listener.h"

#include <algorithm>

#include "base/error.h"

namespace bulkhead {

Endpoint AdvertisedEndpoint(const Config::Worker& config, const Endpoint& bound,
                            const std::string& own_host) {
  if (const std::string& given = config.advertise(); !given.empty()) {
    // Kubernetes gives a pod's IPv6 address without brackets.
    const bool bare_ipv6 = std::ranges::count(given, ':') > 1 && !given.starts_with('[');
    return bare_ipv6 ? Endpoint{given, bound.port} : Endpoint::Parse(given, bound.port);
  }
  if (bound.host != "0.0.0.0" && bound.host != "::") return bound;
  if (own_host.empty() || (bound.host == "0.0.0.0" && own_host.find(':') != own_host.npos)) {
    Fail(Code::kInvalidArgument,
         "cannot tell at which address apis reach a worker on {}; set worker.advertise",
         bound.ToString());
  }
  return {own_host, bound.port};
}

bool LinksUseTls(const Config::Worker& config, const Endpoint& bound) {
  if (config.has_tls()) return config.tls();
  // A loopback listener that is advertised elsewhere is behind a relay.
  const auto is_loopback = [](const Endpoint& endpoint) {
    return endpoint.host.starts_with("127.") || endpoint.host == "::1";
  };
  return !is_loopback(bound) || !is_loopback(AdvertisedEndpoint(config, bound, {}));
}

LinkListener::LinkListener(const Config::Worker& config, const Endpoint& bound,
                           const std::string& own_host)
    : handshake(LinksUseTls(config, bound)) {
  lease.set_address(AdvertisedEndpoint(config, bound, own_host).ToString());
  lease.set_token(handshake.pass().token);
  lease.set_certificate(handshake.pass().certificate);
}

}  // namespace bulkhead
