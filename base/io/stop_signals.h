#pragma once

#include <memory>

#include "base/async/task.h"

namespace bulkhead {

// While it exists, SIGINT, SIGTERM and SIGHUP ask the process to stop instead of killing it.
class StopSignals {
 public:
  StopSignals();
  ~StopSignals();

  // The number of the next such signal, including one that came before the call.
  Task<int> Next();

 private:
  struct Watchers;
  std::unique_ptr<Watchers> watchers_;
};

}  // namespace bulkhead
