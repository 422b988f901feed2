#include "store/records/audit_logs.h"

#include "base/bytes.h"
#include "store/jetstream/format_version.h"

namespace bulkhead {
namespace {

constexpr uint64_t kAuditBytesPerTenant = 256_MiB;
constexpr int kPageEvents = 1000;
constexpr int kPageBatches = 200;

std::string AuditStream(const Tenant& tenant) { return "bulkhead_audit_" + tenant.str(); }

std::string AuditSubject(const Tenant& tenant, const std::optional<JobId>& sandbox) {
  return Format("bulkhead.audit.{}.{}", tenant.str(), sandbox ? sandbox->str() : "*");
}

}  // namespace

StreamSpec AuditLogs::Spec(const Tenant& tenant) const {
  return {.name = AuditStream(tenant),
          .subjects = AuditSubject(tenant, std::nullopt),
          .log_bytes = kAuditBytesPerTenant,
          .max_age = retention_};
}

Task<> AuditLogs::Append(const Tenant& tenant, const AuditLog& log, const std::string& batch_id) {
  for (const AuditEvent& event : log.events()) {
    if (!event.has_alert()) continue;
    AlertRecord record;
    *record.mutable_alert() = event.alert();
    co_await alerts(tenant).Put(
        Format("{}.{}", JobId(event.sandbox()).str(), event.time().seconds()), record);
  }
  // Of two messages that are joined, Protobuf reads the sum; this spares copying the events.
  co_await jetstream_.Append(Spec(tenant),
                             {.subject = AuditSubject(tenant, JobId(log.events(0).sandbox())),
                              .data = log.SerializeAsString() + ToStored(AuditLog()),
                              .headers = {{"Nats-Msg-Id", batch_id}}});
}

void AuditLogs::Announce(const Tenant& tenant, const Alert& alert) {
  jetstream_.nats().Publish(
      {.subject = Format("bulkhead.alerts.{}.{}", tenant.str(), JobId(alert.sandbox()).str()),
       .data = ToJson(alert)});
}

Task<AuditLog> AuditLogs::Read(const Tenant& tenant, const Query& query) {
  AuditLog page;
  page.set_format(kStoreFormat);
  uint64_t next = std::max<uint64_t>(query.from, 1);
  if (query.latest && query.from == 0) {
    const uint64_t last = (co_await jetstream_.State(AuditStream(tenant))).last_sequence;
    if (last >= kPageBatches) next = last - kPageBatches + 2;
  }
  for (int batches = 0; batches < kPageBatches && page.events_size() < kPageEvents; ++batches) {
    page.set_resume_token(std::to_string(next));
    const std::optional<StoredMessage> stored =
        co_await jetstream_.Next(AuditStream(tenant), AuditSubject(tenant, query.sandbox), next);
    if (!stored) co_return page;
    next = stored->sequence + 1;
    auto batch = FromStored<AuditLog>(stored->data);
    for (AuditEvent& event : *batch.mutable_events()) {
      if (!query.denied_only || !event.allowed()) *page.add_events() = std::move(event);
    }
  }
  page.set_next_page_token(std::to_string(next));
  page.set_resume_token(page.next_page_token());
  co_return page;
}

}  // namespace bulkhead
