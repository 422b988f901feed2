// Shares of the thread pool for long work, so that two threads are always left for the short.
#pragma once

#include <array>

#include "base/async/offload.h"
#include "base/async/sync.h"

namespace bulkhead {

enum class Lane {
  kUrgent,  // Somebody stands still meanwhile.
  kComputing,
  kWriting,
};
constexpr size_t kLanes = 3;
constexpr size_t kThreadsPerLane = 2;

inline Semaphore& ThreadsOf(Lane lane) {
  // Never destroyed: work may outlast main.
  static auto* const lanes = new std::array<Semaphore, kLanes>{
      Semaphore(kThreadsPerLane), Semaphore(kThreadsPerLane), Semaphore(kThreadsPerLane)};
  return lanes->at(static_cast<size_t>(lane));
}

// The work keeps its place in the lane until it ends, even if nobody waits for it any more.
template <class Function, class T = std::invoke_result_t<Function&>>
Task<T> Offload(Lane lane, Function function) {
  Semaphore::Permit place = co_await ThreadsOf(lane).Acquire();
  co_return co_await Offload(
      [place = std::move(place), function = std::move(function)] { return function(); });
}

template <class Function, class T = std::invoke_result_t<Function&>>
Task<T> OffloadIfLarge(Lane lane, size_t bytes, Function function) {
  constexpr size_t kLong = 256 << 10;
  return bytes < kLong ? OffloadIfLarge(bytes, std::move(function))
                       : Offload(lane, std::move(function));
}

}  // namespace bulkhead
