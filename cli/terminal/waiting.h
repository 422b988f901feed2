// A wait of over a second says what it is for, to a person at a terminal.
#pragma once

#include <string>

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "cli/terminal/terminal.h"

namespace bulkhead {

// Remarks "waiting for <what>" once, if it lives long enough.
class WaitNotice {
 public:
  explicit WaitNotice(std::string what) { timer_.Spawn(RemarkLater(std::move(what))); }
  void Withdraw() { timer_.Cancel(); }

 private:
  static Task<> RemarkLater(std::string what) {
    co_await Sleep(1s);
    Remark("waiting for " + what);
  }

  TaskSet timer_;
};

template <class T>
Task<T> WaitFor(std::string what, Task<T> task) {
  const WaitNotice notice(std::move(what));
  co_return co_await task;
}

}  // namespace bulkhead
