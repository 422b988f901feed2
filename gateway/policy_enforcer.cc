#include "gateway/policy_enforcer.h"

#include <algorithm>

#include "base/messages.h"
#include "base/text/utf8.h"
#include "model/egress/shorthand.h"
#include "tracing/span.h"

namespace bulkhead::gateway {
namespace {

void Trace(const AuditEvent& event, const std::string& traceparent) {
  Span span(event.method().empty() ? "connect" : "request", traceparent, Span::Kind::kClient);
  if (!span) return;
  span.SetTimes(FromTimestamp(event.time()), WallNow());
  span.Set("server.address", event.host());
  span.Set("server.port", event.port());
  span.Set("http.request.method", event.method());
  span.Set("url.path", event.path());
  if (event.status() != 0) span.Set("http.response.status_code", event.status());
  if (event.reason() != AuditEvent::ALLOWED) span.SetError(AuditEvent::Reason_Name(event.reason()));
}

constexpr size_t kMaxAuditedText = 400;

std::string Auditable(std::string_view text) {
  return ToValidUtf8(text.substr(0, kMaxAuditedText));
}

std::string Explain(const Verdict& verdict, const Intent& intent) {
  const std::string place = intent.to.ToString();
  const std::string what =
      !intent.request
          ? place
          : Format("this {} to {}",
                   intent.request->websocket ? "WebSocket" : intent.request->method, place);
  switch (verdict.reason) {
    case AuditEvent::DENY_RULE:
      return Format("the rule {} forbids {}", verdict.rule, what);
    case AuditEvent::ABOVE_CEILING:
      return Format("the operator does not let this tenant allow {}", what);
    case AuditEvent::AMBIGUOUS_PATH:
      return Format("servers could read this path in several ways, so {} cannot judge it",
                    verdict.rule);
    case AuditEvent::PRIVATE_ADDRESS:
      return Format("{} is not at a public address, and the operator has not granted it", place);
    case AuditEvent::CUT_OFF:
      return "the tripwire has cut this sandbox off from the network";
    default:
      return Format("no rule allows {}", what);
  }
}

}  // namespace

PolicyEnforcer::PolicyEnforcer(Identity identity, Policy policy, EgressReport earlier,
                               AuditStore& store)
    : identity_(std::move(identity)),
      policy_(std::move(policy)),
      ledger_(std::move(earlier)),
      audit_(store, identity_.tenant) {}

Task<> PolicyEnforcer::Replace(Policy policy) {
  policy_ = std::move(policy);
  ReviewFlows();
  while (std::ranges::any_of(flows_, &Flow::revoked_)) co_await flow_ended_.Wait();
}

void PolicyEnforcer::RecordViolation(std::string_view what) {
  AuditEvent event;
  *event.mutable_time() = ToTimestamp(WallNow());
  event.set_reason(AuditEvent::MALFORMED);
  event.set_detail(Auditable(what));
  Record(std::move(event), {});
}

Verdict PolicyEnforcer::Judge(const Intent& intent) const {
  return ledger_.cut_off() ? Verdict{AuditEvent::CUT_OFF} : Decide(policy_, intent);
}

void PolicyEnforcer::Record(AuditEvent event, const std::string& allow) {
  event.set_sandbox(identity_.sandbox);
  event.set_generation(identity_.generation);
  const Alert* const alert = ledger_.Enter(event, allow, policy_.tripwire);
  event.set_allow(allow);
  if (alert) *event.mutable_alert() = *alert;
  if (!event.allowed()) denied_.Notify();
  audit_.Record(std::move(event));
  if (!alert) return;
  audit_.Raise(*alert);
  ReviewFlows();
}

void PolicyEnforcer::ReviewFlows() {
  for (Flow* const flow : flows_) flow->Review();
}

Flow::Flow(PolicyEnforcer& enforcer, Destination to, Event& stop)
    : enforcer_(enforcer),
      stop_(stop),
      entry_(enforcer.flows_.insert(enforcer.flows_.end(), this)),
      intent_{std::move(to)} {
  *event_.mutable_time() = ToTimestamp(WallNow());
  event_.set_reason(AuditEvent::ALLOWED);
}

Flow::~Flow() {
  if (verdict_) Record({});
  if (occupied_) --*occupied_;
  enforcer_.flows_.erase(entry_);
  enforcer_.flow_ended_.Notify();
}

Protocol Flow::AdmitConnection() {
  Enforce();
  Occupy(enforcer_.connections_, "connections");
  return verdict_->protocol;
}

std::string Flow::AdmitRequest(RequestLine request) {
  intent_.request = std::move(request);
  Enforce();
  Occupy(enforcer_.requests_, "requests");
  return verdict_->secret;
}

void Flow::CheckRateLimit() {
  const uint32_t rate = enforcer_.policy_.limits.requests_per_second();
  if (enforcer_.rate_.TryTake(rate, Now())) return;
  Refuse(AuditEvent::RATE_LIMIT, "this sandbox may make {} requests a second", rate);
}

void Flow::AdmitRoute(const Route& route) {
  RequireNotRevoked();
  intent_.route = route;
  const Verdict admitted = verdict_.value();
  Enforce();
  // A rule against some requests to an address shows only now that the address is known.
  if (!intent_.request && verdict_->protocol < admitted.protocol) {
    verdict_ = admitted;
    Refuse(AuditEvent::WRONG_PROTOCOL, "only HTTP may go to {}", intent_.to.ToString());
  }
}

void Flow::CountSent(size_t bytes) {
  RequireNotRevoked();
  const uint64_t limit = enforcer_.policy_.limits.max_bytes_sent();
  if (limit != 0 && enforcer_.ledger_.report().bytes_sent() + bytes > limit) {
    Refuse(AuditEvent::BYTE_LIMIT, "this sandbox may send {} bytes in all", limit);
  }
  event_.set_bytes_sent(event_.bytes_sent() + bytes);
  enforcer_.ledger_.AddBytes(bytes, 0);
}

void Flow::CountReceived(size_t bytes) {
  RequireNotRevoked();
  event_.set_bytes_received(event_.bytes_received() + bytes);
  enforcer_.ledger_.AddBytes(0, bytes);
}

std::string Flow::Deny(const Refusal& refusal, Protocol protocol) {
  const Reason reason = refusal.reason();
  std::string allow;
  if (reason == AuditEvent::NO_RULE || reason == AuditEvent::AMBIGUOUS_PATH ||
      (reason == AuditEvent::WRONG_PROTOCOL && !intent_.route)) {
    allow = Shorthand(intent_.to, protocol, intent_.request && intent_.request->websocket);
  }
  if (recorded_) return allow;
  event_.set_reason(reason);
  event_.set_detail(Auditable(refusal.what()));
  Record(allow);
  return allow;
}

void Flow::Enforce() {
  Verdict verdict = enforcer_.Judge(intent_);
  event_.set_rule(verdict.rule);
  if (!verdict.allowed()) throw Refusal(verdict.reason, Explain(verdict, intent_));
  verdict_ = std::move(verdict);
}

void Flow::Occupy(size_t& count, std::string_view what) {
  const uint32_t limit = enforcer_.policy_.limits.max_connections();
  if (limit != 0 && count >= limit) {
    Refuse(AuditEvent::CONNECTION_LIMIT, "this sandbox may have {} {} at once", limit, what);
  }
  occupied_ = &count;
  ++count;
}

// A tunnel must go if it would now be watched more closely, and a request if its secret changed.
void Flow::Review() {
  if (recorded_ || revoked_ || !verdict_) return;
  const Verdict now = enforcer_.Judge(intent_);
  if (now.allowed() &&
      (intent_.request ? now.secret == verdict_->secret : now.protocol >= verdict_->protocol)) {
    return;
  }
  revoked_ = true;
  event_.set_reason(now.reason == AuditEvent::CUT_OFF ? now.reason : AuditEvent::REVOKED);
  event_.set_detail("it was closed while in use");
  stop_.Set();
}

void Flow::RequireNotRevoked() const {
  if (revoked_) throw Refusal(event_.reason(), event_.detail());
}

void Flow::Record(const std::string& allow) {
  if (std::exchange(recorded_, true)) return;
  event_.set_allowed(event_.reason() <= AuditEvent::FAILED);
  event_.set_host(intent_.to.host.text());
  event_.set_port(intent_.to.port);
  if (intent_.route) event_.set_address(intent_.route->address.ToString());
  if (intent_.request) {
    event_.set_method(intent_.request->method);
    event_.set_path(Auditable(intent_.request->path));
  }
  Trace(event_, enforcer_.identity().traceparent);
  enforcer_.Record(std::move(event_), allow);
}

}  // namespace bulkhead::gateway
