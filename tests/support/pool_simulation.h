// One worker's pool of one template, in simulated time, sized by the worker's own PoolSizer.
#pragma once

#include <string>
#include <vector>

#include "warmpool/demand.h"

namespace bulkhead {

// When jobs come, over one day.
struct Trace {
  static constexpr Duration kLength = 24h;

  // Random arrivals, at one a second.
  static Trace Steady(uint64_t seed);
  // A working day: peaks of two a second at 10:30 and 15:00, and one a minute at night.
  static Trace Daily(uint64_t seed);
  // Every minute on average, 4 to 12 jobs within a second.
  static Trace Bursty(uint64_t seed);
  // One job in two hours on average.
  static Trace Rare(uint64_t seed);

  std::string name;
  std::vector<Duration> arrivals;
};

struct PoolHistory {
  struct Sample {
    double jobs_per_second = 0;
    double ready = 0;
  };
  static constexpr Duration kSampleSpan = 10min;

  double hit_rate = 0;
  double idle_slot_seconds = 0;
  std::vector<Sample> samples;
};

// A refill takes 300 to 500 ms, as under emulation.
PoolHistory SimulatePool(const Trace& trace, const PoolLimits& limits);
inline PoolHistory SimulateSizedPool(const Trace& trace) {
  return SimulatePool(trace, {.least = 0, .most = 16, .keep_warm = 15min});
}
inline PoolHistory SimulateFixedPool(const Trace& trace, uint32_t size) {
  return SimulatePool(trace, {.least = size, .most = size});
}
uint32_t SmallestFixedPool(const Trace& trace, double hit_rate);

}  // namespace bulkhead
