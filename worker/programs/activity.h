// Tells a guest that is working from one in which programs only wait.
#pragma once

#include <map>

#include "base/clock.h"
#include "worker/machines/machine.h"

namespace bulkhead {

// Running totals of what a guest's programs have done. What the agent and the kernel do, for a
// snapshot or to answer us, is not in them.
struct ActivitySample {
  Time at;
  std::map<std::string, Duration> cpu;   // By control group.
  std::map<std::string, double> output;  // Bytes, by background process.
  uint64_t network_bytes = 0;
};

// By requests that any agent serves. A guest may never answer: callers set deadlines.
Task<ActivitySample> SampleActivity(Machine& machine);

// Whether anything was printed or went through the gateway, or programs used more of a CPU than a
// server does that wakes now and then to look around.
bool HasWorked(const ActivitySample& before, const ActivitySample& after);

}  // namespace bulkhead
