// The imprints of sandboxes that were just forked. Their forks start as copies of the emulator,
// with all that it has translated, which a snapshot does not keep.
#pragma once

#include <list>

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "worker/backends/microvm/vmm.h"

namespace bulkhead {

class ForkImprints {
 public:
  // `content` is the snapshot's ContentKey.
  void Add(const std::string& content, std::shared_ptr<const Imprint> imprint) {
    constexpr size_t kMost = 8;
    if (imprints_.size() == kMost) imprints_.pop_front();
    imprints_.emplace_back(content, std::move(imprint));
    expiries_.Spawn([this, content]() -> Task<> {
      co_await Sleep(30s);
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
