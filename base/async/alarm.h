// How time passes on the loop: the timer beneath Sleep and Within, and the wait when all is idle.
#pragma once

#include <memory>

#include "base/async/signal.h"
#include "base/clock.h"

namespace bulkhead {

// Notifies `signal` once `span` has passed, unless it is destroyed first.
class Alarm {
 public:
  Alarm(Duration span, Signal& signal);
  ~Alarm();

  bool rung() const;

 private:
  struct Timer;
  std::unique_ptr<Timer> timer_;
};

// Wakes those whose descriptors are ready or whose alarms are due. If nobody is `runnable`, it
// first waits for one of those.
void AwaitEvents(const Signal& runnable);

}  // namespace bulkhead
