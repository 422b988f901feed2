#include "api/e2b/network.h"

#include "api/client/secret_keeping.h"
#include "api/e2b/routes.h"
#include "model/egress/header_rule.h"
#include "model/egress/host.h"
#include "model/egress/policy.h"

namespace bulkhead::e2b {
namespace {

constexpr const char* kEverywhere = "0.0.0.0/0";
constexpr const char* kPublicIpv6 = "2000::/3";
// Each range that is denied lists all that is allowed.
constexpr int kMostExceptions = 10'000;

bool Lists(const google::protobuf::RepeatedPtrField<std::string>& list, std::string_view entry) {
  return std::ranges::find(list, entry) != list.end();
}

auto& FieldsOf(google::protobuf::Value& object) {
  return *object.mutable_struct_value()->mutable_fields();
}

bool FitsDenyOut(const EgressRule& rule) {
  return egress::Cidr::Parse(rule.host() + rule.cidr()) && rule.ports().empty() &&
         rule.methods().empty() && rule.path_prefixes().empty();
}

EgressRule AllowRule(const std::string& entry, bool rest_is_denied) {
  const auto pattern = egress::HostPattern::Parse(entry);
  if (!pattern) {
    Fail(Code::kInvalidArgument,
         "allowOut: {} is not an address, a range such as 203.0.113.0/24, or a domain",
         Quote(entry));
  }
  EgressRule rule;
  if (pattern->is_range()) {
    rule.set_cidr(entry);
    rule.set_all_ports(true);
  } else if (rest_is_denied) {
    rule.set_host(entry);
    rule.set_websocket(true);
  } else {
    Fail(Code::kInvalidArgument,
         "a domain in allowOut needs {} (ALL_TRAFFIC) in denyOut, or all else stays reachable",
         kEverywhere);
  }
  return rule;
}

std::map<std::string, std::string> HeadersOf(const std::string& host,
                                             const google::protobuf::ListValue& rules) {
  std::map<std::string, std::string> headers;
  for (const google::protobuf::Value& value : rules.values()) {
    NetworkRule rule;
    try {
      rule = FromJson<NetworkRule>(ToJson(value));
    } catch (const Error&) {  // Its complaint might quote a value.
      Fail(Code::kInvalidArgument,
           R"(each rule for {} must be {{"transform": {{"headers": {{NAME: TEXT}}}}}})",
           Quote(host));
    }
    for (const auto& [name, text] : rule.transform().headers()) {
      if (text.find("${e2b.identity.") != text.npos) FailUnsupported("identity tokens (IAM)");
      headers[ToLower(name)] = text;
    }
  }
  return headers;
}

}  // namespace

bool IsGiven(const google::protobuf::Value& option) {
  if (option.has_struct_value()) return !option.struct_value().fields().empty();
  if (option.has_list_value()) return !option.list_value().values().empty();
  return option.kind_case() != google::protobuf::Value::KIND_NOT_SET && !option.has_null_value();
}

Egress ToReach(const NetworkOptions& options, bool by_default) {
  if (IsGiven(options.egress_proxy())) FailUnsupported("network.egressProxy");
  if (IsGiven(options.dns_servers()))
    FailUnsupported("network.dnsServers, since the gateway resolves every name");
  if (int64_t{options.allow_out_size()} * options.deny_out_size() > kMostExceptions)
    Fail(Code::kInvalidArgument, "allowOut and denyOut are too long together");
  for (const std::string& entry : options.deny_out()) {
    if (egress::Cidr::Parse(entry)) continue;
    Fail(Code::kInvalidArgument, "denyOut: {} is not an address or a range such as 203.0.113.0/24",
         Quote(entry));
  }
  const bool closed = !by_default || Lists(options.deny_out(), kEverywhere) ||
                      (options.has_allow_internet_access() && !options.allow_internet_access());
  const bool all_allowed = Lists(options.allow_out(), kEverywhere);
  Egress egress;
  egress.set_public_internet(all_allowed || !closed);
  for (const std::string& entry : options.allow_out()) {
    if (entry != kEverywhere) *egress.add_allow() = AllowRule(entry, closed);
  }
  if (closed || all_allowed) return egress;

  // On E2B what is allowed wins, and natively what is denied does, unless it is excepted.
  const auto deny = [&](const std::string& range) {
    EgressRule& rule = *egress.add_deny();
    rule.set_cidr(range);
    *rule.mutable_except() = options.allow_out();
  };
  std::ranges::for_each(options.deny_out(), deny);
  // A list that was written for E2B reckons with no IPv6, over which a name could get around it.
  if (!options.deny_out().empty()) deny(kPublicIpv6);
  return egress;
}

Egress ToEgress(const NetworkOptions& options, const Tenant& tenant, const Config& config) {
  Egress egress = ToReach(options, config.e2b().allow_internet());
  if (options.rules().size() > 100) Fail(Code::kInvalidArgument, "rules name at most 100 hosts");
  // In order, so that equal options make equal specs.
  for (const auto& [host, rules] : std::map<std::string, google::protobuf::ListValue>(
           options.rules().begin(), options.rules().end())) {
    *egress.add_headers() = egress::SealHeaders(tenant.str(), ToLower(host), HeadersOf(host, rules),
                                                SealingKey(config));
  }
  return egress;
}

PortAccess ToPortAccess(const NetworkOptions& options) {
  if (options.has_expose_localhost_ports() && !options.expose_localhost_ports())
    FailUnsupported("turning network.exposeLocalhostPorts off");
  PortAccess ports;
  ports.set_open(!options.has_allow_public_traffic() || options.allow_public_traffic());
  ports.set_host(options.mask_request_host());
  *ports.mutable_tls_ports() = options.https_ports();
  return ports;
}

SandboxUpdate ToUpdate(const Egress& present, Egress wanted) {
  SandboxUpdate update;
  for (const char* field : {"allow", "deny", "publicInternet", "headers"})
    update.add_egress_fields(field);
  // Whoever closes the network means a named policy's hosts too.
  if (!egress::GrantsAnything(wanted)) update.add_egress_fields("policy");
  for (const EgressRule& rule : present.deny()) {
    if (!FitsDenyOut(rule)) *wanted.add_deny() = rule;
  }
  *update.mutable_egress() = std::move(wanted);
  return update;
}

NetworkOptions DescribeNetwork(const Sandbox& sandbox) {
  NetworkOptions options;
  const Egress& egress = sandbox.egress();
  for (const EgressRule& rule : egress.allow()) options.add_allow_out(rule.host() + rule.cidr());
  for (const EgressRule& rule : egress.deny()) {
    if (FitsDenyOut(rule) && rule.cidr() != kPublicIpv6)
      options.add_deny_out(rule.host() + rule.cidr());
  }
  if (!egress.public_internet()) options.add_deny_out(kEverywhere);
  for (const HeaderRule& sealed : egress.headers()) {
    google::protobuf::Value& rule = *(*options.mutable_rules())[sealed.host()].add_values();
    auto& headers = FieldsOf(FieldsOf(FieldsOf(rule)["transform"])["headers"]);
    for (const std::string& name : sealed.names()) headers[name].set_string_value("********");
  }
  options.set_allow_public_traffic(sandbox.ports().open());
  if (!sandbox.ports().host().empty()) options.set_mask_request_host(sandbox.ports().host());
  *options.mutable_https_ports() = sandbox.ports().tls_ports();
  return options;
}

}  // namespace bulkhead::e2b
