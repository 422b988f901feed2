#include "gateway/policy/ledger.h"

#include <algorithm>

#include "base/text/format.h"

namespace bulkhead::gateway {
namespace {

constexpr int kMaxDenials = 100;
constexpr uint32_t kMaxProbes = 10000;

bool IsProbe(AuditEvent::Reason reason) {
  return reason == AuditEvent::NO_RULE || reason == AuditEvent::DENY_RULE ||
         reason == AuditEvent::ABOVE_CEILING || reason == AuditEvent::PRIVATE_ADDRESS;
}

}  // namespace

Ledger::Ledger(EgressReport report) : report_(std::move(report)) {
  for (const Denial& denial : report_.denials()) {
    if (IsProbe(denial.reason())) probed_.emplace(denial.host(), denial.port());
  }
}

const Alert* Ledger::Enter(const AuditEvent& event, const std::string& allow,
                           const Tripwire& tripwire) {
  ++version_;
  if (event.allowed()) {
    report_.set_allowed(report_.allowed() + 1);
    return nullptr;
  }
  Summarize(event, allow);
  if (report_.has_alert()) return nullptr;

  const uint32_t threshold = std::min(tripwire.denied_destinations(), kMaxProbes);
  const bool counts = threshold > 0 && IsProbe(event.reason());
  if (counts) probed_.emplace(event.host(), event.port());
  const bool fronted = event.reason() == AuditEvent::FRONTING;
  if (!fronted && (!counts || probed_.size() < threshold)) return nullptr;

  Alert& alert = *report_.mutable_alert();
  *alert.mutable_time() = event.time();
  alert.set_sandbox(event.sandbox());
  alert.set_action(tripwire.action());
  alert.set_cause(fronted ? "domain fronting: " + event.detail()
                          : Format("{} destinations were denied", probed_.size()));
  return &alert;
}

void Ledger::AddBytes(uint64_t sent, uint64_t received) {
  ++version_;
  report_.set_bytes_sent(report_.bytes_sent() + sent);
  report_.set_bytes_received(report_.bytes_received() + received);
}

void Ledger::Summarize(const AuditEvent& event, const std::string& allow) {
  report_.set_denied(report_.denied() + 1);
  for (Denial& denial : *report_.mutable_denials()) {
    if (denial.host() == event.host() && denial.port() == event.port() &&
        denial.reason() == event.reason() && denial.allow() == allow) {
      return denial.set_count(denial.count() + 1);
    }
  }
  if (report_.denials_size() >= kMaxDenials) return;
  Denial& denial = *report_.add_denials();
  denial.set_host(event.host());
  denial.set_port(event.port());
  denial.set_reason(event.reason());
  denial.set_detail(event.detail());
  denial.set_allow(allow);
  denial.set_count(1);
}

}  // namespace bulkhead::gateway
