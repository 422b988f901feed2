// An Egress message, checked and joined with what the operator configured. The api refuses a job
// with the same code that the gateway enforces it with.
#pragma once

#include <vector>

#include "model/egress/host.h"
#include "schemas/config.pb.h"
#include "schemas/egress.pb.h"

namespace bulkhead::egress {

using Protocol = EgressRule::Protocol;

struct Rule {
  bool CoversPort(uint16_t port) const;
  bool judges_requests() const { return !methods.empty() || !path_prefixes.empty(); }

  std::string name;  // Where it stands, such as "allow[0]".
  HostPattern hosts;
  std::vector<HostPattern> except_hosts;
  std::vector<uint16_t> ports;  // All, if there are none.
  std::vector<uint16_t> except_ports;
  std::vector<std::string> methods;
  std::vector<std::string> path_prefixes;
  std::string secret;
  Protocol protocol = EgressRule::HTTP;
  bool websocket = false;
  bool public_only = false;  // Gains nothing from the operator's private ranges.
};

struct Rules {
  std::vector<Rule> allow;
  std::vector<Rule> deny;
};

struct HostHeaders {
  HostPattern hosts;
  HeaderRule rule;
};

// A default one allows nothing.
struct Policy {
  Rules own;
  std::optional<Rules> ceiling;  // Must allow the same, or it is denied.
  EgressLimits limits;           // Zero is no limit.
  Tripwire tripwire;
  std::vector<HostHeaders> headers;  // The closest match first.
};

// These throw kInvalidArgument, naming the rule and what is wrong with it.
Policy MakePolicy(const Egress& egress, const std::string& tenant, const Config::Gateway& config);
void CheckConfiguredPolicies(const Config::Gateway& config);

// Whether a job with this message needs a gateway at all.
bool GrantsAnything(const Egress& egress);
// Capital letters and hyphens, so that "delete" cannot pass a rule against DELETE.
bool IsMethod(std::string_view text);

}  // namespace bulkhead::egress
