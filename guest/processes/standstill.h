// Keeps every program from running, and the agent from writing for one, for as long as it exists.
#pragma once

#include <sys/types.h>

#include <vector>

#include "base/async/sync.h"

namespace bulkhead::guest {

class Standstill {
 public:
  // For the agent, before it starts a program or changes a user's file.
  static Task<> AwaitNone();

  Standstill() = default;
  Standstill(const Standstill&) = delete;
  ~Standstill();

  Task<> StopAll();

 private:
  Semaphore::Permit turn_;
  std::vector<pid_t> stopped_;  // Not those that someone else had stopped.
};

}  // namespace bulkhead::guest
