// Fetches pages of a snapshot for the threads that serve files, while VMs wait for them.
#pragma once

#include "base/async/task_set.h"
#include "snapshots/content_store.h"

namespace bulkhead {

// It lives on the loop.
class PageFetcher : public std::enable_shared_from_this<PageFetcher> {
 public:
  // One of the snapshot's trees, for any thread.
  struct Source {
    // Lays the tree's pages over `bytes`, which are whole pages from `offset` on. `done` runs on
    // the loop, or is dropped if they cannot be had. An outage of the store is waited out.
    using Done = std::function<void(std::string)>;
    void Fetch(uint64_t offset, std::string bytes, Done done) const;

    std::weak_ptr<PageFetcher> fetcher;
    ChunkRef root;
  };
  using Alarm = std::shared_ptr<const std::function<void()>>;

  explicit PageFetcher(OpenSnapshot snapshot) : snapshot_(std::move(snapshot)) {}

  const OpenSnapshot& snapshot() const { return snapshot_; }
  Source SourceOf(ChunkRef root) { return {weak_from_this(), root}; }

  // Calls `react` if a page turns out to be damaged, before whoever wanted it is told. It holds for
  // as long as the result is kept.
  Alarm OnDamage(std::function<void()> react);
  const std::optional<Error>& damage() const { return damage_; }

  // Reads all of it, in a while and in the background, so that it comes to be in the cache.
  void PrefetchLater();

 private:
  Task<> Fetch(ChunkRef root, uint64_t offset, std::string bytes, Source::Done done);

  const OpenSnapshot snapshot_;
  std::vector<Alarm::weak_type> alarms_;
  std::optional<Error> damage_;
  Time quiet_until_;
  TaskSet tasks_;
};

}  // namespace bulkhead
