// Which addresses the operator lets any guest reach at all. No job can add to this.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "model/egress/host.h"
#include "schemas/config.pb.h"

namespace bulkhead::gateway {

using egress::Address;
using egress::Destination;
using egress::Host;

// One place that a connection could go.
struct Route {
  enum class Standing {
    kForbidden,
    kGranted,  // Not public, but in one of the operator's private ranges.
    kOpen,     // Public, or where the operator has pinned the name.
  };

  Address address;
  uint16_t port;
  Standing standing = Standing::kForbidden;
};

class Grants {
 public:
  // `control_plane` is where Bulkhead's own servers listen, which no grant opens, nor a cloud's
  // metadata service. Throws kInvalidArgument for a malformed entry in the configuration.
  Grants(const Config::Gateway& config, std::vector<Route> control_plane);

  // Where the operator says that the name is, if they do. `own` are this host's addresses.
  std::optional<Route> Pinned(const Destination& to, std::span<const Address> own) const;
  Route Judge(const Address& address, uint16_t port, std::span<const Address> own) const;

 private:
  bool IsControlPlane(const Address& address, uint16_t port, std::span<const Address> own) const;

  std::map<std::string, Destination> pins_;  // A port of 0 stands for the one asked for.
  std::vector<egress::Cidr> private_ranges_;
  std::vector<Route> control_plane_;
};

}  // namespace bulkhead::gateway
