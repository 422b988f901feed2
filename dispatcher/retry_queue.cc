#include "dispatcher/retry_queue.h"

#include "base/async/combinators.h"
#include "base/log.h"

namespace bulkhead {

// Retries have places of their own, and take them in the order in which they fell due.
void RetryQueue::StartWhatIsDue() {
  constexpr size_t kAtOnce = 8;
  std::erase_if(entries_,
                [](const auto& each) { return !each.second.wanted && !each.second.busy; });
  std::multimap<Time, SandboxKey> due;
  for (auto& [key, entry] : entries_) {
    if (std::exchange(entry.wanted, false) && !entry.busy && entry.due <= Now())
      due.emplace(entry.due, key);
  }
  for (const auto& [since, key] : due) {
    Entry& entry = entries_.at(key);
    TaskSet& places = entry.failures == 0 ? first_tries_ : retries_;
    if (places.size() == kAtOnce) continue;
    entry.busy = true;
    places.Spawn(Run(key));
  }
}

Task<> RetryQueue::Run(SandboxKey key) {
  const auto error = co_await Failure(chore_(key));
  Entry& entry = entries_.at(key);
  entry.busy = false;
  entry.failures = error ? entry.failures + 1 : 0;
  entry.due = Now() + std::min(entry.failures, 5) * 1s;
  if (!error || error->code() == Code::kNotFound) co_return;
  Log(error->transient() || entry.failures > 1 ? LogLevel::kDebug : LogLevel::kWarning,
      Format("cannot {} a sandbox", verb_), {{"sandbox", key.id.str()}, {"error", error->what()}});
}

}  // namespace bulkhead
