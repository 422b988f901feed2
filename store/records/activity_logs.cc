#include "store/records/activity_logs.h"

#include "base/bytes.h"
#include "store/jetstream/format_version.h"

namespace bulkhead {

StreamSpec ActivityLogs::Spec(const Tenant& tenant) {
  return {.name = "bulkhead_activity_" + tenant.str(),
          .subjects = "_bulkhead.activity." + tenant.str(),
          .log_bytes = 256_MiB,
          .max_age = 400 * 24h};
}

Task<> ActivityLogs::Append(const Tenant& tenant, const ActivityEvent& event,
                            const std::string& id) {
  const StreamSpec log = Spec(tenant);
  ActivityRecord record;
  *record.mutable_event() = event;
  co_await jetstream_.Append(
      log, {.subject = log.subjects, .data = ToStored(record), .headers = {{"Nats-Msg-Id", id}}});
}

Task<ActivityLog> ActivityLogs::Read(const Tenant& tenant, const Query& query) {
  constexpr size_t kMostExamined = 5000;
  const std::string stream = Spec(tenant).name;
  const StreamState state = co_await jetstream_.State(stream);
  const uint64_t first = std::max<uint64_t>(state.first_sequence, 1);
  uint64_t end = std::min(query.before, state.last_sequence + 1);
  ActivityLog page;
  for (size_t examined = 0;
       end > first && examined < kMostExamined && std::cmp_less(page.events_size(), query.limit);
       ++examined) {
    const std::optional<StoredMessage> stored = co_await jetstream_.At(stream, --end);
    if (!stored) continue;
    const auto record = FromStored<ActivityRecord>(stored->data);
    if (!query.key_id || record.event().key_id() == query.key_id)
      *page.add_events() = record.event();
  }
  if (end > first) page.set_next_page_token(std::to_string(end));
  co_return page;
}

}  // namespace bulkhead
