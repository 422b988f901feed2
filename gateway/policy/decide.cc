#include "gateway/policy/decide.h"

#include <algorithm>

#include "base/text/text.h"

namespace bulkhead::gateway {
namespace {

using egress::Rule;

bool HasMethod(const Rule& rule, const RequestLine& request) {
  return rule.methods.empty() || std::ranges::count(rule.methods, request.method) > 0;
}

// When in doubt, a rule that denies matches: whatever the case of the path, and if it is ambiguous.
bool DeniesRequest(const Rule& rule, const RequestLine& request) {
  const auto covers = [&](std::string_view prefix) {
    if (prefix.ends_with('/')) prefix.remove_suffix(1);
    return egress::IsUnder(ToLower(request.plain_path->substr(0, prefix.size() + 1)),
                           ToLower(prefix));
  };
  return HasMethod(rule, request) && (rule.path_prefixes.empty() || !request.plain_path ||
                                      std::ranges::any_of(rule.path_prefixes, covers));
}

bool DeniesPlace(const Rule& rule, const Intent& intent) {
  const auto& address = intent.route ? intent.route->address : intent.to.host.address();
  const auto names_it = [&](const egress::HostPattern& hosts) {
    return hosts.Matches(intent.to.host) ||
           (address && (hosts.Covers(*address) || hosts.Covers(address->Unwrapped())));
  };
  return rule.CoversPort(intent.to.port) && names_it(rule.hosts) &&
         std::ranges::none_of(rule.except_hosts, names_it);
}

AuditEvent::Reason Admission(const Rule& rule, const Intent& intent) {
  if (!rule.hosts.Matches(intent.to.host) || !rule.CoversPort(intent.to.port)) {
    return AuditEvent::NO_RULE;
  }
  if (const auto& request = intent.request; request && rule.protocol == EgressRule::HTTP) {
    if (!HasMethod(rule, *request) || (request->websocket && !rule.websocket)) {
      return AuditEvent::NO_RULE;
    }
    if (!rule.path_prefixes.empty()) {
      const std::optional<std::string>& path = request->plain_path;
      if (!path) return AuditEvent::AMBIGUOUS_PATH;
      const auto covers = [&](const std::string& prefix) { return egress::IsUnder(*path, prefix); };
      if (std::ranges::none_of(rule.path_prefixes, covers)) return AuditEvent::NO_RULE;
    }
  }
  const auto needed = rule.public_only ? Route::Standing::kOpen : Route::Standing::kGranted;
  if (intent.route && intent.route->standing < needed) return AuditEvent::PRIVATE_ADDRESS;
  return AuditEvent::ALLOWED;
}

// Where rules overlap, a job gets the closest watch that it asked for, since a secret needs it,
// while a ceiling sets only the least.
enum class Overlap { kClosest, kLoosest };

Verdict Apply(const egress::Rules& rules, const Intent& intent, Overlap overlap) {
  bool must_inspect = false;
  for (const Rule& rule : rules.deny) {
    if (!DeniesPlace(rule, intent)) continue;
    if (!rule.judges_requests() || (intent.request && DeniesRequest(rule, *intent.request))) {
      return {AuditEvent::DENY_RULE, rule.name};
    }
    must_inspect = true;
  }
  Verdict verdict;
  for (const Rule& rule : rules.allow) {
    const AuditEvent::Reason reason = Admission(rule, intent);
    if (reason == AuditEvent::NO_RULE) continue;
    if (!verdict.allowed()) {
      verdict = {reason, rule.name, rule.protocol};
    } else if (reason == AuditEvent::ALLOWED) {
      verdict.protocol = overlap == Overlap::kClosest ? std::min(verdict.protocol, rule.protocol)
                                                      : std::max(verdict.protocol, rule.protocol);
    }
    if (reason == AuditEvent::ALLOWED && intent.request && verdict.secret.empty() &&
        !rule.secret.empty()) {
      verdict.rule = rule.name;
      verdict.secret = rule.secret;
    }
  }
  if (must_inspect) verdict.protocol = EgressRule::HTTP;
  return verdict;
}

}  // namespace

Verdict Decide(const Policy& policy, const Intent& intent) {
  Verdict verdict = Apply(policy.own, intent, Overlap::kClosest);
  if (!policy.ceiling) return verdict;
  Verdict ceiling = Apply(*policy.ceiling, intent, Overlap::kLoosest);
  if (ceiling.reason == AuditEvent::NO_RULE) return {AuditEvent::ABOVE_CEILING, "ceiling"};
  if (!ceiling.allowed()) return ceiling;
  verdict.protocol = std::min(verdict.protocol, ceiling.protocol);
  return verdict;
}

std::vector<std::string> SecretsFor(const Policy& policy, const Host& host) {
  std::vector<std::string> names;
  for (const Rule& rule : policy.own.allow) {
    if (!rule.secret.empty() && rule.hosts.Matches(host) &&
        std::ranges::count(names, rule.secret) == 0) {
      names.push_back(rule.secret);
    }
  }
  return names;
}

std::optional<HeaderRule> HeadersFor(const Policy& policy, const Host& host) {
  for (const auto& [hosts, rule] : policy.headers) {
    if (hosts.Matches(host)) return rule;
  }
  return std::nullopt;
}

}  // namespace bulkhead::gateway
