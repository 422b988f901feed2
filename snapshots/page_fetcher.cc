#include "snapshots/page_fetcher.h"

#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/log.h"
#include "base/metrics.h"
#include "snapshots/pages.h"

namespace bulkhead {

void PageFetcher::Source::Fetch(uint64_t offset, std::string bytes, Done done) const {
  Loop::Post([source = *this, offset, bytes = std::make_shared<std::string>(std::move(bytes)),
              done = std::move(done)] {
    if (const std::shared_ptr<PageFetcher> alive = source.fetcher.lock())
      alive->tasks_.Spawn(alive->Fetch(source.root, offset, std::move(*bytes), done));
  });
}

PageFetcher::Alarm PageFetcher::OnDamage(std::function<void()> react) {
  std::erase_if(alarms_, [](const auto& each) { return each.expired(); });
  auto alarm = std::make_shared<const std::function<void()>>(std::move(react));
  alarms_.push_back(alarm);
  return alarm;
}

void PageFetcher::PrefetchLater() {
  tasks_.Spawn([this]() -> Task<> {
    co_await Sleep(5s);  // What is wanted at once comes first, and many a copy has ended by then.
    co_await Failure(snapshot_.Verify());
  });
}

Task<> PageFetcher::Fetch(ChunkRef root, uint64_t offset, std::string bytes, Source::Done done) {
  static Histogram waits("bulkhead_page_fetch_seconds",
                         "How long VMs wait for pages of their snapshots.");
  const Stopwatch waited;
  std::optional<std::string> fetched;
  for (; const auto error = co_await Failure(
             StoreResult(LoadPagesOver(*snapshot_.reader, root, offset, bytes), fetched));
       co_await Sleep(500ms)) {
    if (error->code() == Code::kDataLoss) {
      damage_ = error;
      for (const auto& each : alarms_) {
        if (const Alarm alarm = each.lock()) (*alarm)();
      }
      co_return;
    }
    if (Now() < quiet_until_) continue;
    quiet_until_ = Now() + 1min;
    LogWarning("a VM waits for pages of its snapshot", {{"error", error->what()}});
  }
  waits.Observe(waited.Elapsed());
  done(std::move(*fetched));
}

}  // namespace bulkhead
