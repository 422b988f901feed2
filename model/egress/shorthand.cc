#include "model/egress/shorthand.h"

#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead::egress {
namespace {

struct Scheme {
  std::string_view name;
  uint16_t port;
  EgressRule::Protocol protocol;
};

constexpr std::array<Scheme, 6> kSchemes = {{{"https", 443, EgressRule::HTTP},
                                             {"http", 80, EgressRule::HTTP},
                                             {"wss", 443, EgressRule::HTTP},
                                             {"ws", 80, EgressRule::HTTP},
                                             {"tls", 443, EgressRule::TLS},
                                             {"tcp", 0, EgressRule::TCP}}};

// Takes ":PORT" off the end, unless it is the end of a bare IPv6 address.
std::optional<std::string_view> TakePort(std::string_view& text) {
  const size_t colon = text.rfind(':');
  if (colon == text.npos || text.ends_with(']') || Cidr::Parse(text)) return std::nullopt;
  const std::string_view port = text.substr(colon + 1);
  text = text.substr(0, colon);
  return port;
}

}  // namespace

EgressRule ParseShorthand(std::string_view text) {
  const auto require = [whole = text](bool holds, std::string_view complaint) {
    if (!holds) Fail(Code::kInvalidArgument, "{} is not a rule: {}", Quote(whole), complaint);
  };
  EgressRule rule;
  text = Trim(text);
  if (const auto [methods, rest] = Cut(text, ' '); !rest.empty()) {
    for (const std::string_view method : Split(methods, ',')) rule.add_methods(std::string(method));
    text = Trim(rest);
  }
  uint16_t port = 0;
  if (const size_t end = text.find("://"); end != text.npos) {
    const auto* scheme = std::ranges::find(kSchemes, ToLower(text.substr(0, end)), &Scheme::name);
    require(scheme != kSchemes.end(), "the schemes are https, http, wss, ws, tls and tcp");
    rule.set_protocol(scheme->protocol);
    rule.set_websocket(scheme->name.starts_with("ws"));
    port = scheme->port;
    text.remove_prefix(end + 3);
  }

  const auto [authority, path] = Cut(text, '/');
  const bool range = Address::Parse(authority) && ParseNumber<uint8_t>(Cut(path, ':').first);
  if (!range && !path.empty()) rule.add_path_prefixes(Format("/{}", path));
  std::string_view host = range ? text : authority;
  if (const auto written = TakePort(host)) {
    port = ParseNumber<uint16_t>(*written).value_or(0);
    require(port != 0, "a port is from 1 to 65535");
  }
  require(port != 0 || rule.protocol() != EgressRule::TCP, "tcp:// needs a port");
  if (port != 0) rule.add_ports(port);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  *(range ? rule.mutable_cidr() : rule.mutable_host()) = host;
  return rule;
}

std::string Shorthand(const Destination& to, EgressRule::Protocol protocol, bool websocket) {
  if (protocol == EgressRule::TCP) return "tcp://" + to.ToString();
  if (websocket) return to.port == 80 ? "ws://" + to.ToString(80) : "wss://" + to.ToString(443);
  return to.ToString(to.port == 80 ? 80 : 443);
}

}  // namespace bulkhead::egress
