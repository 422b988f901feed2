#include "gateway/net/control_plane.h"

#include <netdb.h>

#include "base/async/offload.h"
#include "base/http/message.h"
#include "base/log.h"
#include "base/text/text.h"

namespace bulkhead::gateway {
namespace {

Endpoint ServerOf(std::string_view url, uint16_t default_port) {
  if (const size_t end = url.rfind('@'); end != url.npos) url.remove_prefix(end + 1);
  if (const size_t end = url.find("://"); end != url.npos) url.remove_prefix(end + 3);
  return Endpoint::Parse(Trim(Cut(url, '/').first), default_port);
}

// With the system's resolver and its search domains, as the roles' own clients find them.
std::vector<Route> RoutesToServers(const std::vector<Endpoint>& servers) {
  std::vector<Route> routes;
  for (const Endpoint& server : servers) {
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* list = nullptr;
    if (getaddrinfo(server.host.c_str(), nullptr, &hints, &list) != 0) {
      LogWarning("cannot resolve a server of the control plane", {{"host", server.host}});
      continue;
    }
    for (const addrinfo* entry = list; entry; entry = entry->ai_next) {
      if (const auto address = Address::From(*entry->ai_addr))
        routes.push_back({*address, server.port});
    }
    freeaddrinfo(list);
  }
  return routes;
}

}  // namespace

Task<std::vector<Route>> FindControlPlane(const Config& config) {
  std::vector<Endpoint> servers;
  for (const std::string_view url : Split(config.nats().url(), ',')) {
    if (!Trim(url).empty()) servers.push_back(ServerOf(url, 4222));
  }
  servers.push_back(ServerOf(config.redis().url(), 6379));
  // AWS's own addresses are left out: they change by the minute, and serve everyone's buckets.
  for (const std::string& url :
       {config.s3().endpoint(), config.gateway().proxy(), config.tracing().endpoint()}) {
    if (!url.empty()) servers.push_back(ServerOf(url, url.starts_with("https:") ? 443 : 80));
  }
  for (const std::string& address :
       {config.api().listen(), config.worker().listen(), config.monitor().listen()}) {
    if (!address.starts_with("fd:")) servers.push_back(Endpoint::Parse(address));
  }
  for (const std::string& address : config.gateway().control_plane()) {
    servers.push_back(Endpoint::Parse(address));
  }
  co_return co_await Offload([servers] { return RoutesToServers(servers); });
}

}  // namespace bulkhead::gateway
