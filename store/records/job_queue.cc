#include "store/records/job_queue.h"

#include "base/async/combinators.h"
#include "model/quota.h"
#include "store/jetstream/format_version.h"

namespace bulkhead {
namespace {

std::string QueueSubject(std::string_view tenant) { return Format("_bulkhead.queue.{}", tenant); }
std::string InboxSubject(std::string_view tenant) { return Format("bulkhead.jobs.{}", tenant); }

Tenant TenantOfQueue(std::string_view stream) {
  return Tenant(stream.substr(JobQueue::QueueStream(Tenant("x")).size() - 1));
}

}  // namespace

uint32_t JobQueue::LimitOf(const Tenant& tenant) const {
  return QuotaOf(config_, tenant).max_queued();
}

Task<> JobQueue::AddTenant(const Tenant& tenant) {
  co_await jetstream_.Ensure({.name = InboxStream(tenant),
                              .subjects = InboxSubject(tenant.str()),
                              .queue_limit = LimitOf(tenant)});
  // Last, because this is the stream that makes the tenant exist.
  co_await jetstream_.Ensure({.name = QueueStream(tenant),
                              .subjects = QueueSubject(tenant.str()),
                              .queue_limit = LimitOf(tenant)});
  jetstream_.nats().Publish({.subject = kTenantAdded, .data = tenant.str()});
}

Task<std::vector<Tenant>> JobQueue::Tenants() {
  std::vector<Tenant> tenants;
  for (const std::string& stream : co_await jetstream_.StreamsListeningOn(QueueSubject("*"))) {
    tenants.push_back(TenantOfQueue(stream));
  }
  co_return tenants;
}

Task<> JobQueue::Push(const Tenant& tenant, const QueuedJob& job) {
  // No Nats-Msg-Id: the job's record makes a second copy harmless, and unlike the server's window
  // of duplicates it cannot mistake a job that was refused for one that was stored.
  const auto error = co_await Failure(
      jetstream_.Publish({.subject = QueueSubject(tenant.str()), .data = ToStored(job)}));
  if (!error) co_return;
  if (error->code() != Code::kExhausted) throw Error(*error);
  Fail(Code::kExhausted, "the queue is full (its limit is {} jobs); try again later",
       LimitOf(tenant));
}

Task<std::optional<std::set<JobId>>> JobQueue::Unfinished(const Tenant& tenant, size_t most) {
  if ((co_await jetstream_.State(QueueStream(tenant))).messages > most) co_return std::nullopt;
  co_return co_await Find(tenant, [](const QueuedJob&) { return true; });
}

Task<std::set<JobId>> JobQueue::Find(const Tenant& tenant,
                                     std::function<bool(const QueuedJob&)> wanted) {
  const std::string stream = QueueStream(tenant);
  const StreamState state = co_await jetstream_.State(stream);
  std::set<JobId> ids;
  for (uint64_t next = state.first_sequence; state.messages > 0 && next <= state.last_sequence;) {
    const std::optional<StoredMessage> queued = co_await jetstream_.Next(stream, ">", next);
    if (!queued) break;
    const auto job = FromStored<QueuedJob>(queued->data);
    if (wanted(job)) ids.emplace(job.record().job().id());
    next = queued->sequence + 1;
  }
  co_return ids;
}

Task<QueueStatus> JobQueue::Status(const Tenant& tenant) {
  const StreamState inbox = co_await jetstream_.State(InboxStream(tenant));
  const StreamState queue = co_await jetstream_.State(QueueStream(tenant));
  QueueStatus status;
  status.set_tenant(tenant.str());
  status.set_unfinished(inbox.messages + queue.messages);
  status.set_limit(LimitOf(tenant));
  co_return status;
}

Task<std::map<Tenant, uint64_t>> JobQueue::CountUnfinished() {
  const auto inboxes = co_await jetstream_.StatesOfStreamsListeningOn(InboxSubject("*"));
  std::map<Tenant, uint64_t> counts;
  for (const auto& [name, queue] :
       co_await jetstream_.StatesOfStreamsListeningOn(QueueSubject("*"))) {
    const Tenant tenant = TenantOfQueue(name);
    if (const auto inbox = inboxes.find(InboxStream(tenant)); inbox != inboxes.end())
      counts[tenant] = inbox->second.messages + queue.messages;
  }
  co_return counts;
}

}  // namespace bulkhead
