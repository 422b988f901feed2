// Keeps every program from running, for as long as it exists.
#pragma once

#include <sys/types.h>

#include <vector>

#include "base/async/task.h"

namespace bulkhead::guest {

class Standstill {
 public:
  Standstill() = default;
  Standstill(const Standstill&) = delete;
  ~Standstill();

  Task<> StopAll();

 private:
  std::vector<pid_t> stopped_;  // Not those that someone else had stopped.
};

}  // namespace bulkhead::guest
