#pragma once

#include <utility>

namespace bulkhead {

// Calls a function when its scope ends, which in a coroutine includes being cancelled.
template <class Function>
class [[nodiscard]] Defer {
 public:
  explicit Defer(Function function) : function_(std::move(function)) {}
  Defer(const Defer&) = delete;
  Defer& operator=(const Defer&) = delete;
  ~Defer() { function_(); }  // NOLINT(bugprone-exception-escape): a throw here is a bug.

 private:
  Function function_;
};

}  // namespace bulkhead
