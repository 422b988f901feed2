#include "gateway/audit_trail.h"

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/defer.h"
#include "base/log.h"
#include "base/metrics.h"

namespace bulkhead::gateway {
namespace {

constexpr int kBatchEvents = 500;  // Of under 2 KiB each, so that a batch fits a NATS message.
// At the default rate, more than a VM can cause before it is suspended for want of NATS.
constexpr size_t kMaxBatches = 32;
constexpr Duration kBatchDelay = 100ms;

struct AuditMetrics {
  Counter decisions{"bulkhead_egress_decisions_total", "Connections and requests, by reason."};
  Counter bytes{"bulkhead_egress_bytes_total", "Bytes that guests sent and received."};
  Counter alerts{"bulkhead_egress_alerts_total", "Tripwires that went off."};
  Counter dropped{"bulkhead_egress_audit_dropped_total", "Audit events that were not stored."};
};

AuditMetrics& TheAuditMetrics() {
  static AuditMetrics metrics;
  return metrics;
}

void CountInMetrics(const AuditLog& log) {
  std::map<AuditEvent::Reason, double> decisions;
  double sent = 0;
  double received = 0;
  for (const AuditEvent& event : log.events()) {
    decisions[event.reason()] += event.count();
    sent += static_cast<double>(event.bytes_sent());
    received += static_cast<double>(event.bytes_received());
  }
  for (const auto& [reason, count] : decisions) {
    TheAuditMetrics().decisions.Add({{"reason", AuditEvent::Reason_Name(reason)}}, count);
  }
  TheAuditMetrics().bytes.Add({{"direction", "sent"}}, sent);
  TheAuditMetrics().bytes.Add({{"direction", "received"}}, received);
}

bool RepeatsDenial(const AuditEvent& last, const AuditEvent& next) {
  const auto key = [](const AuditEvent& event) {
    return std::tuple(event.reason(), event.port(), std::string_view(event.host()),
                      std::string_view(event.method()), std::string_view(event.path()),
                      std::string_view(event.detail()),
                      event.bytes_sent() + event.bytes_received());
  };
  return !next.allowed() && !next.has_alert() && next.bytes_sent() + next.bytes_received() == 0 &&
         key(last) == key(next);
}

}  // namespace

AuditTrail::AuditTrail(AuditStore& store, std::string tenant)
    : store_(store), tenant_(std::move(tenant)) {}

void AuditTrail::Record(AuditEvent event) {
  const bool last_is_open = batches_.size() > (writing_first_ ? 1 : 0);
  if (last_is_open) {
    AuditEvent& last = *batches_.back().log.mutable_events()->rbegin();
    if (RepeatsDenial(last, event)) return last.set_count(last.count() + 1);
  }
  if (!last_is_open || batches_.back().log.events_size() == kBatchEvents) {
    if (batches_.size() == kMaxBatches) return TheAuditMetrics().dropped.Add();
    if (last_is_open) hurry_.Notify();
    batches_.push_back({.id = RandomHex(12)});
  }
  event.set_count(1);
  store_.Note(tenant_, event, batches_.back().id);
  batches_.back().log.mutable_events()->Add(std::move(event));
  if (writer_.empty()) writer_.Spawn(WriteBatches());
}

void AuditTrail::Raise(const Alert& alert) {
  LogWarning("a tripwire went off", {{"tenant", tenant_},
                                     {"sandbox", alert.sandbox()},
                                     {"cause", alert.cause()},
                                     {"action", Tripwire::Action_Name(alert.action())}});
  TheAuditMetrics().alerts.Add();
  store_.Announce(tenant_, alert);
}

Task<> AuditTrail::Flush() {
  ++flushers_;
  const Defer done([this] { --flushers_; });
  hurry_.Notify();
  co_await writer_.Join();
}

Task<> AuditTrail::WriteBatches() {
  while (!batches_.empty()) {
    if (batches_.size() == 1 && flushers_ == 0) co_await Within(kBatchDelay, hurry_);
    co_await WriteBatch();
  }
}

Task<> AuditTrail::WriteBatch() {
  writing_first_ = true;
  const Batch& batch = batches_.front();
  CountInMetrics(batch.log);
  if (const auto error =
          co_await Failure(Retry([&] { return store_.Append(tenant_, batch.log, batch.id); }))) {
    LogError("cannot store audit events", {{"tenant", tenant_}, {"error", error->what()}});
    TheAuditMetrics().dropped.Add({}, batch.log.events_size());
  }
  batches_.pop_front();
  writing_first_ = false;
}

}  // namespace bulkhead::gateway
