// Task<T> is a coroutine that starts when it is awaited, and is cancelled by being destroyed.
//
// Destroying a task unwinds its frame and every frame it waits on, so RAII is all the clean-up
// there is. Reference parameters are safe in a task that is awaited where it is made; one that is
// kept for later (see TaskSet) takes its parameters by value.
#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

#include "base/async/frames.h"

namespace bulkhead {
namespace task_internal {

template <class T>
struct ReturnValue {
  void return_value(T result) { value.emplace(std::move(result)); }
  T Take() { return std::move(*value); }
  std::optional<T> value;
};

template <>
struct ReturnValue<void> {
  void return_void() {}
  void Take() {}
};

struct ResumeCaller : std::suspend_always {
  template <class Promise>
  std::coroutine_handle<> await_suspend(std::coroutine_handle<Promise> finished) noexcept {
    return finished.promise().caller;
  }
};

}  // namespace task_internal

template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : RecycledFrame, task_internal::ReturnValue<T> {
    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    task_internal::ResumeCaller final_suspend() noexcept { return {}; }
    void unhandled_exception() noexcept { error = std::current_exception(); }

    std::coroutine_handle<> caller;
    std::exception_ptr error;
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const noexcept { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) noexcept {
    handle_.promise().caller = caller;
    return handle_;
  }
  T await_resume() {
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
    return handle_.promise().Take();
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

template <class T>
Task<> StoreResult(Task<T> task, std::optional<T>& result) {
  result.emplace(co_await task);
}

}  // namespace bulkhead
