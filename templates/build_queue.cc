#include "templates/build_queue.h"

#include "base/log.h"

namespace bulkhead {
namespace {

constexpr Duration kSecondLook = 1s;

}  // namespace

BuildQueue::BuildQueue(Store& store, Builds& builds, WorkerId worker)
    : store_(store),
      builds_(builds),
      worker_(std::move(worker)),
      subscription_(
          store.jetstream.nats().Subscribe(Builds::kNewsSubject, [this](const NatsMessage&) {
            has_news_ = true;
            news_.Notify();
          })) {}

Task<BuildQueue::Taken> BuildQueue::Take() {
  for (;;) {
    has_news_ = false;
    try {
      if (std::optional<Taken> taken = co_await TryToTake()) co_return std::move(*taken);
    } catch (const Error& error) {
      if (!error.transient()) LogWarning("cannot take a build", {{"error", error.what()}});
    }
    if (!has_news_) co_await Within(entries_.empty() ? 5 * kSecondLook : kSecondLook, news_);
  }
}

void BuildQueue::Release(const Taken& taken) {
  ours_.erase(taken.key.id.str());
  for (auto& [sequence, entry] : entries_) {
    if (entry.key.id == taken.key.id) entry = {entry.key, false, Now() + kSecondLook};
  }
}

Task<std::optional<BuildQueue::Taken>> BuildQueue::TryToTake() {
  co_await ReadNewEntries();
  while (const std::optional<uint64_t> sequence = Choose()) {
    if (std::optional<Taken> taken = co_await Claim(*sequence)) co_return taken;
  }
  co_return std::nullopt;
}

Task<> BuildQueue::ReadNewEntries() {
  // A server that has restarted may have given a sequence to another message.
  if (const uint64_t now = store_.jetstream.nats().generation();
      std::exchange(generation_, now) != now) {
    entries_.clear();
    read_through_ = 0;
  }
  while (const std::optional<StoredMessage> message = co_await store_.jetstream.Next(
             Builds::kQueueStream, Builds::kQueueSubject, read_through_ + 1)) {
    read_through_ = message->sequence;
    const auto queued = FromStored<QueuedBuild>(message->data);
    entries_.emplace(message->sequence, Entry{{Tenant(queued.tenant()), BuildId(queued.id())},
                                              ours_.contains(queued.id())});
  }
}

std::optional<uint64_t> BuildQueue::Choose() const {
  std::map<Tenant, size_t> running;
  for (const auto& [sequence, entry] : entries_) running[entry.key.tenant] += entry.running;
  std::optional<std::tuple<size_t, Time, uint64_t>> best;
  for (const auto& [sequence, entry] : entries_) {
    if (entry.not_before > Now() || ours_.contains(entry.key.id.str())) continue;
    const Tenant& tenant = entry.key.tenant;
    const std::tuple rank(running[tenant],
                          served_at_.contains(tenant) ? served_at_.at(tenant) : Time(), sequence);
    best = std::min(best.value_or(rank), rank);
  }
  return best ? std::optional(std::get<2>(*best)) : std::nullopt;
}

Task<std::optional<BuildQueue::Taken>> BuildQueue::Claim(uint64_t sequence) {
  Entry& entry = entries_.at(sequence);
  entry.not_before = Now() + kSecondLook;
  const BuildKey key = entry.key;
  Bucket<BuildRecord> records = builds_.records(key.tenant);
  std::optional<Builds::Stored> found = co_await records.Get(key.id.str());
  if (!found || IsOver(found->value.build())) {
    co_await Remove(sequence);
    co_return std::nullopt;
  }
  entry.running = true;
  BuildRecord& record = found->value;
  if (record.has_worker() && record.worker().instance() != worker_.instance() &&
      co_await store_.leases.IsHeld(record.worker()))
    co_return std::nullopt;

  record.mutable_build()->set_state(TemplateBuild::RUNNING);
  *record.mutable_worker() = worker_;
  record.set_attempts(record.attempts() + 1);
  if (!co_await records.TryPut(key.id.str(), record, found->revision)) co_return std::nullopt;
  ours_.insert(key.id.str());
  served_at_[key.tenant] = Now();
  co_return Taken{key, std::move(record)};
}

Task<> BuildQueue::Remove(uint64_t sequence) {
  const auto message = co_await store_.jetstream.At(Builds::kQueueStream, sequence);
  if (message && FromStored<QueuedBuild>(message->data).id() == entries_.at(sequence).key.id.str())
    co_await store_.jetstream.Remove(Builds::kQueueStream, sequence);
  entries_.erase(sequence);
}

}  // namespace bulkhead
