// One worker's view of the queue of builds.
//
// It is read as a list, not consumed, so that one tenant's hundreds do not keep another's waiting.
// A worker takes a build by writing its own name in the record, and another may do so once the
// lease of the first has ended.
#pragma once

#include <set>

#include "templates/builds.h"

namespace bulkhead {

class BuildQueue {
 public:
  struct Taken {
    BuildKey key;
    BuildRecord record;
  };

  BuildQueue(Store& store, Builds& builds, WorkerId worker);

  // The oldest of the tenant that has the fewest running, or else was served longest ago. Waits
  // through any outage.
  Task<Taken> Take();
  // For each that was taken. If it is not over, it is soon taken again.
  void Release(const Taken& taken);

 private:
  struct Entry {
    BuildKey key;
    bool running = false;  // Here or elsewhere, as far as is known.
    Time not_before{};
  };

  Task<std::optional<Taken>> TryToTake();
  Task<> ReadNewEntries();
  std::optional<uint64_t> Choose() const;
  Task<std::optional<Taken>> Claim(uint64_t sequence);
  Task<> Remove(uint64_t sequence);

  Store& store_;
  Builds& builds_;
  const WorkerId worker_;
  std::map<uint64_t, Entry> entries_;  // By sequence.
  std::set<std::string> ours_;         // The ids of those that were taken, and not released.
  uint64_t read_through_ = 0;
  uint64_t generation_ = 0;
  std::map<Tenant, Time> served_at_;
  bool has_news_ = false;
  Signal news_;
  Nats::Subscription subscription_;
};

}  // namespace bulkhead
