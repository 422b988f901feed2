#include "gateway/policy/grants.h"

#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead::gateway {
namespace {

bool IsThisHost(const Address& address, std::span<const Address> own) {
  return IsLoopback(address) || std::ranges::count(own, address) > 0 ||
         std::ranges::count(own, address.Unwrapped()) > 0;
}

}  // namespace

Grants::Grants(const Config::Gateway& config, std::vector<Route> control_plane)
    : control_plane_(std::move(control_plane)) {
  for (const std::string& entry : config.resolve()) {
    const auto [left, right] = Cut(entry, '=');
    const std::optional<Host> name = Host::Parse(left);
    const std::optional<Host> bare = Host::Parse(right);
    const auto place = bare ? Destination{*bare, 0} : Destination::Parse(right, 0);
    if (!name || name->address() || !place || !place->host.address()) {
      Fail(Code::kInvalidArgument, "gateway.resolve: {} is not NAME=ADDRESS[:PORT]", Quote(entry));
    }
    pins_.insert_or_assign(name->text(), *place);
  }
  for (const std::string& entry : config.private_ranges()) {
    const auto range = egress::Cidr::Parse(entry);
    if (!range) {
      Fail(Code::kInvalidArgument, "gateway.private_ranges: {} is not a range such as 10.1.0.0/16",
           Quote(entry));
    }
    private_ranges_.push_back(*range);
  }
}

std::optional<Route> Grants::Pinned(const Destination& to, std::span<const Address> own) const {
  const auto pin = pins_.find(to.host.text());
  if (pin == pins_.end()) return std::nullopt;
  Route route{*pin->second.host.address(), pin->second.port != 0 ? pin->second.port : to.port};
  if (!IsControlPlane(route.address, route.port, own)) route.standing = Route::Standing::kOpen;
  return route;
}

Route Grants::Judge(const Address& address, uint16_t port, std::span<const Address> own) const {
  const auto contains = [&](const egress::Cidr& range) { return range.Contains(address); };
  if (IsControlPlane(address, port, own)) return {address, port};
  if (IsPublic(address) && !IsThisHost(address, own))
    return {address, port, Route::Standing::kOpen};
  if (std::ranges::none_of(private_ranges_, contains)) return {address, port};
  return {address, port, Route::Standing::kGranted};
}

bool Grants::IsControlPlane(const Address& address, uint16_t port,
                            std::span<const Address> own) const {
  if (IsMetadataService(address)) return true;  // It has the keys to every tenant's blobs.
  return std::ranges::any_of(control_plane_, [&](const Route& server) {
    return server.port == port && (server.address.Unwrapped() == address.Unwrapped() ||
                                   (IsThisHost(server.address, own) && IsThisHost(address, own)));
  });
}

}  // namespace bulkhead::gateway
