#include "base/async/task_set.h"

#include "base/log.h"

namespace bulkhead {

// A coroutine that is listed in its set for as long as its frame exists.
struct TaskSet::Detached {
  struct promise_type : RecycledFrame {
    promise_type(TaskSet& owner, Task<>&) : set(owner) {
      entry = set.running_.insert(set.running_.end(),
                                  std::coroutine_handle<promise_type>::from_promise(*this));
    }
    ~promise_type() {
      set.running_.erase(entry);
      set.shrunk_.Notify();
    }

    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }

    TaskSet& set;
    std::list<std::coroutine_handle<>>::iterator entry;
  };
};

TaskSet::Detached TaskSet::Drive(Task<> task) {
  co_await Yield();
  try {
    co_await task;
  } catch (const std::exception& error) {
    LogError("a background task failed", {{"error", error.what()}});
  }
}

void TaskSet::Spawn(Task<> task) { Drive(std::move(task)); }

Task<> TaskSet::Join(size_t count) {
  while (size() > count) co_await shrunk_.Wait();
}

void TaskSet::Cancel() {
  while (!running_.empty()) running_.back().destroy();
}

}  // namespace bulkhead
