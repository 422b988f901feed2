// The short jobs that are under way on a worker, to which the refill of every pool gives way.
#pragma once

#include <algorithm>
#include <deque>

#include "base/clock.h"

namespace bulkhead {

class Foreground {
 public:
  static constexpr Duration kShortJob = 250ms;
  static constexpr Duration kTimeToDeliver = 5ms;

  // A job keeps up to two cores busy: one with its VM, and one with all that serves it.
  explicit Foreground(uint32_t cores) : jobs_that_fill_host_(std::max(1U, cores / 2)) {}

  void NoteStart(Time now) {
    std::erase_if(busy_until_, [now](Time until) { return until <= now; });
    busy_until_.push_back(now + kShortJob);
  }

  // The oldest short job is taken to be the one that has ended.
  void NoteEnd(Time now) {
    const Time delivered = now + kTimeToDeliver;
    const auto oldest = std::ranges::upper_bound(busy_until_, delivered);
    if (oldest != busy_until_.end()) *oldest = delivered;
  }

  // From then on a core is free, unless another job starts.
  Time QuietAt() const {
    if (busy_until_.size() < jobs_that_fill_host_) return {};
    return busy_until_[busy_until_.size() - jobs_that_fill_host_];
  }

 private:
  const size_t jobs_that_fill_host_;
  std::deque<Time> busy_until_;  // In order.
};

}  // namespace bulkhead
