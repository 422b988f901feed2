#include "store/records/job_queue.h"

#include "base/async/combinators.h"
#include "model/quota.h"
#include "store/jetstream/format_version.h"

namespace bulkhead {
namespace {

constexpr std::array kLanesOfJobs = {QueueLane::kNormal, QueueLane::kHigh, QueueLane::kLow};
constexpr uint32_t kMostBatches = 1000;  // A dispatcher holds them all.

std::string_view NameOf(QueueLane lane) {
  constexpr std::array kNames = {"normal", "high", "low", "batches"};
  return kNames.at(static_cast<size_t>(lane));
}

std::string StreamPrefix(QueueLane lane) {
  return lane == QueueLane::kNormal ? "bulkhead_queue_" : Format("bulkhead_lane_{}_", NameOf(lane));
}

std::string QueueSubject(std::string_view tenant) { return Format("_bulkhead.queue.{}", tenant); }
std::string LaneSubject(std::string_view tenant, std::string_view lane) {
  return Format("_bulkhead.lanes.{}.{}", tenant, lane);
}

}  // namespace

std::string JobQueue::QueueStream(const Tenant& tenant, QueueLane lane) {
  return StreamPrefix(lane) + tenant.str();
}

std::optional<JobQueue::TenantLane> JobQueue::LaneOfStream(std::string_view stream) {
  for (const QueueLane lane :
       {QueueLane::kNormal, QueueLane::kHigh, QueueLane::kLow, QueueLane::kBatches}) {
    const std::string prefix = StreamPrefix(lane);
    if (stream.starts_with(prefix) && Tenant::IsValid(stream.substr(prefix.size())))
      return TenantLane(Tenant(stream.substr(prefix.size())), lane);
  }
  return std::nullopt;
}

StreamSpec JobQueue::SpecOf(const Tenant& tenant, QueueLane lane) const {
  const uint32_t limit = quotas_.Of(tenant).max_queued();
  return {.name = QueueStream(tenant, lane),
          .subjects = lane == QueueLane::kNormal ? QueueSubject(tenant.str())
                                                 : LaneSubject(tenant.str(), NameOf(lane)),
          .queue_limit = lane == QueueLane::kBatches ? std::min(limit, kMostBatches) : limit};
}

Task<> JobQueue::AddTenant(const Tenant& tenant) {
  const StreamSpec queue = SpecOf(tenant, QueueLane::kNormal);
  co_await jetstream_.Ensure({.name = InboxStream(tenant),
                              .subjects = InboxSubject(tenant.str()),
                              .queue_limit = queue.queue_limit});
  // Last, because this is the stream that makes the tenant exist.
  co_await jetstream_.Ensure(queue);
  jetstream_.nats().Publish({.subject = kLaneAdded, .data = queue.name});
}

Task<> JobQueue::EnsureLanesIfPresent(const Tenant& tenant) {
  for (const QueueLane lane : {QueueLane::kHigh, QueueLane::kLow, QueueLane::kBatches})
    co_await jetstream_.EnsureIfPresent(SpecOf(tenant, lane));
}

Task<bool> JobQueue::Has(const Tenant& tenant) {
  co_return !(co_await jetstream_.StreamsListeningOn(QueueSubject(tenant.str()))).empty();
}

Task<std::vector<Tenant>> JobQueue::Tenants() {
  std::vector<Tenant> tenants;
  for (const std::string& stream : co_await jetstream_.StreamsListeningOn(QueueSubject("*"))) {
    if (const auto lane = LaneOfStream(stream)) tenants.push_back(lane->first);
  }
  co_return tenants;
}

Task<std::vector<JobQueue::TenantLane>> JobQueue::Lanes() {
  std::vector<TenantLane> lanes;
  for (const std::string& subjects : {QueueSubject("*"), LaneSubject("*", "*")}) {
    for (const std::string& stream : co_await jetstream_.StreamsListeningOn(subjects)) {
      if (const auto lane = LaneOfStream(stream)) lanes.push_back(*lane);
    }
  }
  co_return lanes;
}

Task<> JobQueue::Push(const Tenant& tenant, const QueuedJob& job) {
  const Job::Priority priority = job.record().job().priority();
  const QueueLane lane = priority == Job::HIGH  ? QueueLane::kHigh
                         : priority == Job::LOW ? QueueLane::kLow
                                                : QueueLane::kNormal;
  return Push(tenant, lane, ToStored(job));
}

// No Nats-Msg-Id: the record makes a second copy harmless, and unlike the server's window of
// duplicates it cannot mistake what was refused for what was stored.
Task<> JobQueue::Push(const Tenant& tenant, QueueLane lane, std::string message) {
  const StreamSpec spec = SpecOf(tenant, lane);
  const auto publish = [&] {
    return Failure(jetstream_.Publish({.subject = spec.subjects, .data = message}));
  };
  std::optional<Error> error = co_await publish();
  if (error && error->code() == Code::kUnavailable && lane != QueueLane::kNormal) {
    co_await jetstream_.Create(spec);
    jetstream_.nats().Publish({.subject = kLaneAdded, .data = spec.name});
    error = co_await publish();
  }
  if (!error) co_return;
  if (error->code() != Code::kExhausted) throw Error(*error);
  Fail(Code::kExhausted, "the queue is full (its limit is {} {}); try again later",
       *spec.queue_limit, lane == QueueLane::kBatches ? "batches" : "jobs");
}

Task<> JobQueue::Read(const Tenant& tenant, QueueLane lane,
                      std::function<void(std::string_view)> take) {
  const std::string stream = QueueStream(tenant, lane);
  const StreamState state = co_await jetstream_.State(stream);
  for (uint64_t next = state.first_sequence; state.messages > 0 && next <= state.last_sequence;) {
    const std::optional<StoredMessage> queued = co_await jetstream_.Next(stream, ">", next);
    if (!queued) break;
    take(queued->data);
    next = queued->sequence + 1;
  }
}

Task<uint64_t> JobQueue::CountJobs(const Tenant& tenant) {
  uint64_t count = 0;
  for (const QueueLane lane : kLanesOfJobs)
    count += (co_await jetstream_.State(QueueStream(tenant, lane))).messages;
  co_return count;
}

Task<std::optional<std::set<JobId>>> JobQueue::Unfinished(const Tenant& tenant, size_t most) {
  if (co_await CountJobs(tenant) > most ||
      (co_await jetstream_.State(QueueStream(tenant, QueueLane::kBatches))).messages > 0)
    co_return std::nullopt;
  co_return co_await Find(tenant, [](const QueuedJob&) { return true; });
}

Task<std::set<JobId>> JobQueue::Find(const Tenant& tenant,
                                     std::function<bool(const QueuedJob&)> wanted) {
  std::set<JobId> ids;
  for (const QueueLane lane : kLanesOfJobs) {
    co_await Read(tenant, lane, [&](std::string_view message) {
      const auto job = FromStored<QueuedJob>(message);
      if (wanted(job)) ids.emplace(job.record().job().id());
    });
  }
  co_return ids;
}

Task<QueueStatus> JobQueue::Status(const Tenant& tenant) {
  const StreamState inbox = co_await jetstream_.State(InboxStream(tenant));
  QueueStatus status;
  status.set_tenant(tenant.str());
  status.set_unfinished(inbox.messages + co_await CountJobs(tenant));
  status.set_limit(quotas_.Of(tenant).max_queued());
  co_return status;
}

Task<std::map<Tenant, JobQueue::Count>> JobQueue::CountUnfinished() {
  const auto inboxes = co_await jetstream_.StatesOfStreamsListeningOn(InboxSubject("*"));
  std::map<Tenant, Count> counts;
  for (const auto& [name, queue] :
       co_await jetstream_.StatesOfStreamsListeningOn(QueueSubject("*"))) {
    const std::optional<TenantLane> lane = LaneOfStream(name);
    const auto inbox = lane ? inboxes.find(InboxStream(lane->first)) : inboxes.end();
    if (inbox != inboxes.end()) counts[lane->first].jobs = inbox->second.messages + queue.messages;
  }
  for (const auto& [name, queue] :
       co_await jetstream_.StatesOfStreamsListeningOn(LaneSubject("*", "*"))) {
    const std::optional<TenantLane> lane = LaneOfStream(name);
    if (!lane || !counts.contains(lane->first)) continue;
    Count& count = counts[lane->first];
    (lane->second == QueueLane::kBatches ? count.batches : count.jobs) += queue.messages;
  }
  co_return counts;
}

}  // namespace bulkhead
