// The process's event loop. All coroutines run on its thread, so they share state without locks.
#pragma once

#include <functional>
#include <optional>
#include <type_traits>

#include "base/async/signal.h"
#include "base/async/task.h"

struct uv_loop_s;

namespace bulkhead {

class Loop {
 public:
  // Runs the loop until `task` ends, and passes on its result. Not to be called from a coroutine.
  static void Run(Task<> task);
  template <class T>
  static T Run(Task<T> task) {
    std::optional<T> result;
    Run(StoreResult(std::move(task), result));
    return std::move(*result);
  }

  // Has the loop's thread call `function`. This alone may be used from other threads.
  static void Post(std::function<void()> function);

  static uv_loop_s* uv();

 private:
  static void ResumeRunnable();
};

}  // namespace bulkhead
