// Waiting on time, and on several tasks at once. Whatever loses a race is cancelled.
#pragma once

#include <algorithm>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/async/signal.h"
#include "base/async/task.h"
#include "base/clock.h"
#include "base/error.h"

namespace bulkhead {

Task<> Sleep(Duration span);
Task<> Forever();

// The index of the task that ends first, or its exception.
Task<size_t> Race(std::vector<Task<>> tasks);
// Waits for every task, or for the first exception.
Task<> All(std::vector<Task<>> tasks);

template <class T>
Task<> Discard(Task<T> task) {
  co_await task;
}

template <class... T>
std::vector<Task<>> ListTasks(Task<T>... tasks) {
  std::vector<Task<>> list;
  (list.push_back(Discard(std::move(tasks))), ...);
  return list;
}

template <class... T>
Task<size_t> Race(Task<T>... tasks) {
  return Race(ListTasks(std::move(tasks)...));
}

template <class... T>
Task<> All(Task<T>... tasks) {
  return All(ListTasks(std::move(tasks)...));
}

// Whether the task ended in time.
Task<bool> Within(Duration limit, Task<> task);
// Whether the signal was notified in time.
Task<bool> Within(Duration limit, Signal& signal);

// The task's result, if it came in time.
template <class T>
Task<std::optional<T>> Within(Duration limit, Task<T> task) {
  std::optional<T> result;
  co_await Within(limit, StoreResult(std::move(task), result));
  co_return result;
}

// Throws kTimedOut, "<what> took more than ...", unless the task ends in time.
template <class T>
Task<T> WithDeadline(Duration limit, std::string_view what, Task<T> task) {
  auto result = co_await Within(limit, std::move(task));
  if (!result) Fail(Code::kTimedOut, "{} took more than {:g} s", what, Seconds(limit));
  if constexpr (!std::is_void_v<T>) co_return std::move(*result);
}

// Calls `attempt` until it no longer fails with a transient error. It must be safe to repeat.
template <class Function>
auto Retry(Function attempt, Duration patience = Duration::max()) -> decltype(attempt()) {
  const Stopwatch stopwatch;
  for (Duration pause = 10ms;; pause = std::min<Duration>(pause * 2, 500ms)) {
    try {
      co_return co_await attempt();
    } catch (const Error& error) {
      if (!error.transient() || stopwatch.Elapsed() >= patience) throw;
    }
    co_await Sleep(pause);
  }
}

// The error that the task ended with, if any. Unlike a catch block, its caller may go on to wait.
template <class T>
Task<std::optional<Error>> Failure(Task<T> task) {
  try {
    co_await task;
  } catch (const Error& error) {
    co_return error;
  }
  co_return std::nullopt;
}

}  // namespace bulkhead
