// The imprints of the last few snapshots that users asked for. A fork or a rollback then starts as
// a copy of the emulator, with all that it has translated, which a snapshot does not keep.
#pragma once

#include <list>
#include <set>

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "worker/backends/microvm/vmm.h"

namespace bulkhead {

class SnapshotImprints {
 public:
  // `content` is the snapshot's ContentKey.
  void Add(const std::string& content, std::shared_ptr<const Imprint> imprint) {
    imprints_.emplace_back(content, std::move(imprint));
    while (Bytes() > kMostImprintBytes) imprints_.pop_front();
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

  uint64_t Bytes() const {
    std::set<SharedFd> files;
    for (const auto& [content, imprint] : imprints_)
      files.insert({imprint->changes, imprint->base});
    uint64_t bytes = 0;
    for (const SharedFd& file : files) bytes += file ? FileSize(*file) : 0;
    return bytes;
  }

  std::list<Entry> imprints_;
  TaskSet expiries_;
};

}  // namespace bulkhead
