// Time that stands still while anything can run, and then jumps to whatever is due next.
#pragma once

#include <functional>
#include <map>

#include "base/clock.h"

namespace bulkhead::simulation {

class VirtualClock {
 public:
  using Agenda = std::multimap<Time, std::function<void()>>;

  // Not zero, which the product takes for "long ago".
  static constexpr Time kStart{24h};

  Time now() const { return now_; }
  // Before any real file was written, so that no sweep takes one for old.
  WallTime wall_now() const { return WallTime(1'600'000'000s) + (now_ - kStart); }

  // Those that are due at one time are called in the order they came.
  Agenda::iterator At(Time time, std::function<void()> action) {
    return agenda_.emplace(std::max(time, now_), std::move(action));
  }
  void Cancel(Agenda::iterator entry) { agenda_.erase(entry); }

  // Moves on to the next action, and calls it. False if there is none.
  bool Advance() {
    if (agenda_.empty()) return false;
    const auto due = agenda_.extract(agenda_.begin());
    now_ = due.key();
    due.mapped()();
    return true;
  }

 private:
  Time now_ = kStart;
  Agenda agenda_;
};

}  // namespace bulkhead::simulation
