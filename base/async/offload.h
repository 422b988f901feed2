// Moves blocking or heavy work to a thread pool.
//
// The work goes on even if the task that waits for it is cancelled, so it must own what it touches:
// capture by value.
#pragma once

#include <functional>
#include <memory>
#include <type_traits>

#include "base/async/task.h"

namespace bulkhead {

Task<> RunInThreadPool(std::function<void()> work);

template <class Function, class T = std::invoke_result_t<Function&>>
Task<T> Offload(Function function) {
  auto work = std::make_shared<Function>(std::move(function));
  if constexpr (std::is_void_v<T>) {
    co_await RunInThreadPool([work] { (*work)(); });
  } else {
    auto result = std::make_shared<std::optional<T>>();
    co_await RunInThreadPool([work, result] { result->emplace((*work)()); });
    co_return std::move(**result);
  }
}

// For work that takes time in proportion to `bytes`: a little is quicker done on the spot.
template <class Function, class T = std::invoke_result_t<Function&>>
Task<T> OffloadIfLarge(size_t bytes, Function function) {
  constexpr size_t kLarge = 64 << 10;
  if (bytes < kLarge) co_return function();
  co_return co_await Offload(std::move(function));
}

}  // namespace bulkhead
