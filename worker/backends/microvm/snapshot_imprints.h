// The imprints of the last few snapshots that users asked for. A fork or a rollback then starts as
// a copy of the emulator, with all that it has translated, which a snapshot does not keep.
#pragma once

#include <list>

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "worker/backends/microvm/vmm.h"

namespace bulkhead {

class SnapshotImprints {
 public:
  // Each takes about 15 MiB, which admission leaves to the worker.
  static constexpr size_t kMost = 16;

  // `content` is the snapshot's ContentKey.
  void Add(const std::string& content, std::shared_ptr<const Imprint> imprint) {
    if (imprints_.size() == kMost) imprints_.pop_front();
    imprints_.emplace_back(content, std::move(imprint));
    expiries_.Spawn([this, content]() -> Task<> {
      co_await Sleep(10min);
      imprints_.remove_if([&](const Entry& each) { return each.first == content; });
    });
  }

  // Null if there is none.
  std::shared_ptr<const Imprint> Find(const std::string& content) const {
    const auto found = std::ranges::find(imprints_, content, &Entry::first);
    return found == imprints_.end() ? nullptr : found->second;
  }

 private:
  using Entry = std::pair<std::string, std::shared_ptr<const Imprint>>;

  std::list<Entry> imprints_;
  TaskSet expiries_;
};

}  // namespace bulkhead
