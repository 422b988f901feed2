// Runs tasks in the background for as long as its owner lives.
//
// Declare it after the members its tasks use, so that they are cancelled before those go. A task
// must not destroy or cancel the set it runs in.
#pragma once

#include <concepts>
#include <list>

#include "base/async/signal.h"
#include "base/async/task.h"

namespace bulkhead {

// Makes a task of a lambda, and keeps the lambda's captures alive as long as the task.
template <std::invocable Function>
auto Invoke(Function function) -> decltype(function()) {
  co_return co_await function();
}

class TaskSet {
 public:
  TaskSet() = default;
  ~TaskSet() { Cancel(); }

  // The task starts on the loop's next round. An exception that escapes it is logged.
  void Spawn(Task<> task);
  template <std::invocable Function>
  void Spawn(Function function) {
    Spawn(Invoke(std::move(function)));
  }

  // Waits until at most `count` tasks are left.
  Task<> Join(size_t count = 0);
  void Cancel();

  size_t size() const { return running_.size(); }
  bool empty() const { return running_.empty(); }

 private:
  struct Detached;
  Detached Drive(Task<> task);

  std::list<std::coroutine_handle<>> running_;
  Signal shrunk_;
};

}  // namespace bulkhead
