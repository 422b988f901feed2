#include "model/egress/policy.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text/text.h"
#include "model/egress/path.h"
#include "model/egress/secret.h"

namespace bulkhead::egress {
namespace {

constexpr size_t kMaxPolicyBytes = 256 << 10;
constexpr int kMaxRules = 1000;
constexpr size_t kMaxSecretsPerHost = 8;

void Require(bool holds, const Rule& rule, std::string_view complaint) {
  if (!holds) Fail(Code::kInvalidArgument, "egress rule {}: {}", rule.name, complaint);
}

// What a rule matches, whether it allows or denies.
Rule ParseScope(const EgressRule& source, std::string name) {
  Rule rule{.name = std::move(name)};
  Require(source.host().empty() != source.cidr().empty(), rule, "give either host or cidr");
  const auto hosts = HostPattern::Parse(source.host() + source.cidr());
  Require(source.cidr().empty() || (hosts && hosts->is_range()), rule,
          Quote(source.cidr()) + " is not a range such as 203.0.113.0/24");
  Require(hosts.has_value(), rule,
          Quote(source.host()) +
              " is not a host such as api.example.com or *.example.com, in ASCII and with no "
              "scheme, port or path");
  rule.hosts = *hosts;
  Require(!source.all_ports() || source.ports().empty(), rule, "give either ports or allPorts");
  for (const uint32_t port : source.ports()) {
    Require(port >= 1 && port <= 65535, rule, "a port is from 1 to 65535");
    rule.ports.push_back(port);
  }
  for (const std::string& method : source.methods()) {
    rule.methods.push_back(ToUpper(method));
    Require(IsMethod(rule.methods.back()), rule, Quote(method) + " is not an HTTP method");
  }
  for (const std::string& prefix : source.path_prefixes()) {
    const std::optional<std::string> plain = PlainPath(prefix);
    Require(plain.has_value(), rule, Quote(prefix) + " is not a plain path such as /v1/");
    rule.path_prefixes.push_back(*plain);
  }
  return rule;
}

Rule ParseAllow(const EgressRule& source, std::string name) {
  Rule rule = ParseScope(source, std::move(name));
  rule.secret = source.secret();
  rule.websocket = source.websocket();
  rule.protocol = source.protocol();
  const bool needs_http = rule.judges_requests() || rule.websocket || !rule.secret.empty();
  if (rule.protocol == EgressRule::PROTOCOL_UNSPECIFIED) {
    rule.protocol = rule.hosts.is_range() && !needs_http ? EgressRule::TCP : EgressRule::HTTP;
  }
  Require(source.except().empty(), rule, "only a rule that denies takes exceptions");
  if (rule.ports.empty() && !source.all_ports()) rule.ports = {80, 443};
  Require(EgressRule::Protocol_IsValid(rule.protocol), rule, "unknown protocol");
  Require(rule.protocol == EgressRule::HTTP || !needs_http, rule,
          "methods, paths, WebSocket and secrets need the protocol HTTP");
  Require(rule.protocol != EgressRule::TLS || !rule.hosts.is_range(), rule,
          "the protocol TLS checks a name; use TCP for addresses");
  if (!rule.secret.empty()) {
    CheckSecretName(rule.secret);
    Require(rule.hosts.is_one_name(), rule, "a secret goes to one host, named exactly");
  }
  return rule;
}

Rule ParseDeny(const EgressRule& source, std::string name) {
  Rule rule = ParseScope(source, std::move(name));
  Require(source.secret().empty() && !source.websocket() && !source.protocol(), rule,
          "a rule that denies takes no secret, protocol or websocket");
  for (const std::string& text : source.except()) {
    const auto hosts = HostPattern::Parse(text);
    Require(hosts.has_value(), rule, Quote(text) + " is neither a host nor a range");
    rule.except_hosts.push_back(*hosts);
  }
  return rule;
}

std::vector<HostHeaders> ParseHeaderRules(const Egress& source) {
  std::vector<HostHeaders> all;
  for (const HeaderRule& rule : source.headers()) {
    const auto hosts = HostPattern::Parse(rule.host());
    if (!hosts || hosts->is_range()) {
      Fail(Code::kInvalidArgument,
           "headers go to a host such as api.example.com or *.example.com, not {}",
           Quote(rule.host()));
    }
    all.push_back({*hosts, rule});
  }
  std::ranges::sort(all, std::greater(), [](const HostHeaders& each) {
    return std::pair(each.hosts.is_one_name(), each.rule.host().size());
  });
  return all;
}

void AddPublicInternet(Rules& rules, const std::string& name) {
  const HostPattern anything = HostPattern::Anything();
  rules.allow.push_back({.name = name,
                         .hosts = anything,
                         .ports = {80, 443},
                         .websocket = true,
                         .public_only = true});
  // Mail, and other resolvers than the gateway's, need a rule of their own.
  rules.allow.push_back({.name = name,
                         .hosts = anything,
                         .except_ports = {80, 443, 25, 53, 853},
                         .protocol = EgressRule::TCP,
                         .public_only = true});
}

template <class T>
T Tighter(T a, T b) {
  return a == 0 || b == 0 ? std::max(a, b) : std::min(a, b);
}

// Adds the rules of `source` to `rules`, and tightens the policy's limits to its own.
void Include(const Egress& source, const std::string& prefix, Rules& rules, Policy& policy) {
  if (source.allow_size() + source.deny_size() > kMaxRules ||
      source.ByteSizeLong() > kMaxPolicyBytes) {
    Fail(Code::kInvalidArgument, "an egress policy has at most {} rules and 256 KiB", kMaxRules);
  }
  for (int i = 0; i < source.allow_size(); ++i) {
    rules.allow.push_back(ParseAllow(source.allow(i), Format("{}allow[{}]", prefix, i)));
  }
  for (int i = 0; i < source.deny_size(); ++i) {
    rules.deny.push_back(ParseDeny(source.deny(i), Format("{}deny[{}]", prefix, i)));
  }
  if (source.public_internet()) AddPublicInternet(rules, prefix + "publicInternet");

  EgressLimits& limits = policy.limits;
  const EgressLimits& asked = source.limits();
  limits.set_max_connections(Tighter(limits.max_connections(), asked.max_connections()));
  limits.set_requests_per_second(
      Tighter(limits.requests_per_second(), asked.requests_per_second()));
  limits.set_max_bytes_sent(Tighter(limits.max_bytes_sent(), asked.max_bytes_sent()));

  if (!Tripwire::Action_IsValid(source.tripwire().action())) {
    Fail(Code::kInvalidArgument, "unknown tripwire action");
  }
  Tripwire& tripwire = policy.tripwire;
  tripwire.set_action(std::max(tripwire.action(), source.tripwire().action()));
  tripwire.set_denied_destinations(
      Tighter(tripwire.denied_destinations(), source.tripwire().denied_destinations()));
}

// Every reply from a host is searched for each of its secrets.
void LimitSecretsPerHost(const Egress& source) {
  std::map<std::string, std::set<std::string>> secrets;
  for (const EgressRule& rule : source.allow()) {
    const std::optional<Host> host = Host::Parse(rule.host());
    if (!host || rule.secret().empty()) continue;
    std::set<std::string>& names = secrets[host->text()];
    names.insert(rule.secret());
    if (names.size() > kMaxSecretsPerHost) {
      Fail(Code::kInvalidArgument, "a policy may use at most {} secrets for {}", kMaxSecretsPerHost,
           host->text());
    }
  }
}

void IncludeNamed(const std::string& name, const Config::Gateway& config, Rules& rules,
                  Policy& policy) {
  if (name.empty()) return;
  if (!config.policies().contains(name)) {
    std::vector<std::string> known;
    for (const auto& entry : config.policies()) known.push_back(entry.first);
    std::ranges::sort(known);
    Fail(Code::kInvalidArgument, "unknown egress policy {}; available: {}", Quote(name),
         known.empty() ? "none" : Join(known, ", "));
  }
  Include(config.policies().at(name), Format("policies.{}.", name), rules, policy);
}

}  // namespace

bool Rule::CoversPort(uint16_t port) const {
  return (ports.empty() || std::ranges::count(ports, port) > 0) &&
         std::ranges::count(except_ports, port) == 0;
}

Policy MakePolicy(const Egress& egress, const std::string& tenant, const Config::Gateway& config) {
  Policy policy;
  policy.limits.set_max_connections(config.max_connections());
  policy.limits.set_requests_per_second(config.requests_per_second());
  policy.limits.set_max_bytes_sent(config.max_bytes_sent());
  policy.tripwire.set_denied_destinations(config.tripwire_destinations());
  Include(egress, "", policy.own, policy);
  LimitSecretsPerHost(egress);
  policy.headers = ParseHeaderRules(egress);
  IncludeNamed(egress.policy(), config, policy.own, policy);

  auto ceiling = config.ceilings().find(tenant);
  if (ceiling == config.ceilings().end()) ceiling = config.ceilings().find("*");
  if (ceiling != config.ceilings().end()) {
    Include(ceiling->second, "ceiling.", policy.ceiling.emplace(), policy);
    IncludeNamed(ceiling->second.policy(), config, *policy.ceiling, policy);
  }
  return policy;
}

void CheckConfiguredPolicies(const Config::Gateway& config) {
  Policy scratch;
  for (const auto& [name, named] : config.policies()) {
    if (!named.policy().empty()) {
      Fail(Code::kInvalidArgument, "the egress policy {} may not name another", Quote(name));
    }
    IncludeNamed(name, config, scratch.own, scratch);
  }
  for (const auto& [tenant, ceiling] : config.ceilings()) {
    Include(ceiling, Format("ceilings.{}.", tenant), scratch.own, scratch);
    IncludeNamed(ceiling.policy(), config, scratch.own, scratch);
  }
}

bool GrantsAnything(const Egress& egress) {
  return !egress.allow().empty() || egress.public_internet() || !egress.policy().empty();
}

bool IsMethod(std::string_view text) {
  return !text.empty() && text.size() <= 32 &&
         std::ranges::all_of(text, [](char c) { return (c >= 'A' && c <= 'Z') || c == '-'; });
}

}  // namespace bulkhead::egress
