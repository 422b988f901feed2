#include "gateway/net/dialer.h"

#include <ifaddrs.h>

#include "base/async/combinators.h"
#include "base/io/socket.h"
#include "base/text/text.h"
#include "gateway/net/resolver.h"
#include "gateway/policy/refusal.h"

namespace bulkhead::gateway {
namespace {

constexpr size_t kMaxRoutes = 8;

std::vector<Address> OwnAddresses() {
  ifaddrs* list = nullptr;
  Checked(getifaddrs(&list), "list this host's addresses");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(list, freeifaddrs);
  std::vector<Address> addresses;
  for (const ifaddrs* entry = list; entry; entry = entry->ifa_next) {
    if (!entry->ifa_addr) continue;
    if (const auto address = Address::From(*entry->ifa_addr)) addresses.push_back(*address);
  }
  return addresses;
}

Task<> ConnectVia(const Route& route, const UpstreamProxy* proxy, const Dialer::Admit& admit,
                  Duration patience, std::unique_ptr<Upstream>& upstream) {
  admit(route);
  Fd socket = co_await WithDeadline(
      patience, "connecting",
      proxy ? proxy->Connect(route) : Connect({route.address.ToString(), route.port}));
  upstream = std::make_unique<Upstream>(std::move(socket), route);
}

}  // namespace

Dialer::Dialer(const Config::Gateway& config, std::vector<Route> control_plane)
    : grants_(config, std::move(control_plane)),
      proxy_(config),
      dns_servers_(Join(config.dns_servers(), ",")),
      tls_(config.upstream_ca()) {
  for (const std::string& server : config.dns_servers()) {
    if (const auto parsed = Destination::Parse(server, 53); !parsed || !parsed->host.address()) {
      Fail(Code::kInvalidArgument, "gateway.dns_servers: {} is not ADDRESS[:PORT]", Quote(server));
    }
  }
}

Task<std::unique_ptr<Upstream>> Dialer::Dial(const Destination& to, std::optional<Alpn> tls,
                                             Admit admit) const {
  const std::vector<Route> routes = co_await FindRoutes(to);
  std::unique_ptr<Upstream> upstream;
  for (const Route& route : routes) {
    const bool last = &route == &routes.back();
    const UpstreamProxy* const proxy = proxy_.Carries(to.host, route) ? &proxy_ : nullptr;
    const auto refusal =
        co_await Refused(ConnectVia(route, proxy, admit, last ? 15s : 3s, upstream));
    if (!refusal) break;
    if (last) throw Refusal(*refusal);
  }
  if (tls) {
    upstream->tls.emplace(upstream->socket, tls_.NewSession(to.host.text(), *tls));
    co_await WithDeadline(30s, "the TLS handshake", upstream->tls->Handshake());
  }
  co_return upstream;
}

Task<std::vector<Route>> Dialer::FindRoutes(const Destination& to) const {
  const std::vector<Address> own = OwnAddresses();
  if (const auto pinned = grants_.Pinned(to, own)) co_return std::vector{*pinned};
  if (to.host.address()) co_return std::vector{grants_.Judge(*to.host.address(), to.port, own)};
  std::vector<Route> routes;
  for (const Address& address : co_await Resolve(to.host, dns_servers_)) {
    if (routes.size() < kMaxRoutes) routes.push_back(grants_.Judge(address, to.port, own));
  }
  co_return routes;
}

}  // namespace bulkhead::gateway
