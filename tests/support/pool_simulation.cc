#include "tests/support/pool_simulation.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

namespace bulkhead {
namespace {

Duration FromSeconds(double seconds) { return std::chrono::round<Duration>(seconds * 1s); }

// A Poisson process whose rate, by the hour of the day, is at most `peak` a second.
std::vector<Duration> RandomArrivals(uint64_t seed, double peak,
                                     const std::function<double(double)>& rate = {}) {
  std::mt19937_64 random(seed);
  std::exponential_distribution gap(peak);
  std::uniform_real_distribution<double> chance(0, peak);
  std::vector<Duration> arrivals;
  for (Duration at{}; (at += FromSeconds(gap(random))) < Trace::kLength;) {
    if (!rate || chance(random) < rate(Seconds(at) / 3600)) arrivals.push_back(at);
  }
  return arrivals;
}

class SimulatedPool {
 public:
  explicit SimulatedPool(const PoolLimits& limits) : limits_(limits) {
    history_.samples.resize(Trace::kLength / PoolHistory::kSampleSpan);
  }

  PoolHistory Run(const Trace& trace) {
    size_t hits = 0;
    for (const Duration arrival : trace.arrivals) {
      AdvanceTo(arrival);
      sizer_.NoteArrival(Time(now_));
      sample().jobs_per_second += 1 / Seconds(PoolHistory::kSampleSpan);
      hits += ready_ > 0;
      ready_ -= ready_ > 0;
    }
    AdvanceTo(Trace::kLength);
    history_.hit_rate = static_cast<double>(hits) / static_cast<double>(trace.arrivals.size());
    return history_;
  }

 private:
  PoolHistory::Sample& sample() { return history_.samples.at(now_ / PoolHistory::kSampleSpan); }

  // Like a worker, it looks at its target after every change, and once a second.
  void AdvanceTo(Duration end) {
    while (now_ < end) {
      const uint32_t target =
          limits_.least == limits_.most ? limits_.most : sizer_.Target(Time(now_), limits_);
      ready_ = std::min(ready_, target);
      if (!refilled_at_ && ready_ < target) {
        refill_time_ = FromSeconds(std::uniform_real_distribution(0.3, 0.5)(random_));
        refilled_at_ = now_ + refill_time_;
      }
      const Duration next = std::min({end, now_ + 1s, refilled_at_.value_or(end)});
      const double idle = ready_ * Seconds(next - now_);
      history_.idle_slot_seconds += idle;
      sample().ready += idle / Seconds(PoolHistory::kSampleSpan);
      now_ = next;
      if (refilled_at_ != now_) continue;
      sizer_.NoteRefill(refill_time_);
      refilled_at_.reset();
      ++ready_;
    }
  }

  const PoolLimits limits_;
  std::mt19937_64 random_{limits_.most};
  PoolSizer sizer_;
  Duration now_{};
  uint32_t ready_ = 0;
  Duration refill_time_{};
  std::optional<Duration> refilled_at_;
  PoolHistory history_;
};

}  // namespace

Trace Trace::Steady(uint64_t seed) { return {"steady", RandomArrivals(seed, 1)}; }

Trace Trace::Daily(uint64_t seed) {
  const auto rate = [](double hour) {
    const auto peak_at = [&](double middle) { return std::exp(-std::pow(hour - middle, 2) / 4.5); };
    return 1.0 / 60 + 1.95 * (peak_at(10.5) + peak_at(15));
  };
  return {"daily", RandomArrivals(seed, 2, rate)};
}

Trace Trace::Bursty(uint64_t seed) {
  std::mt19937_64 random(~seed);
  Trace trace{"bursty"};
  for (const Duration start : RandomArrivals(seed, 1.0 / 60)) {
    for (int left = std::uniform_int_distribution(4, 12)(random); left > 0; --left) {
      const Duration at = start + FromSeconds(std::uniform_real_distribution()(random));
      if (at < kLength) trace.arrivals.push_back(at);
    }
  }
  std::ranges::sort(trace.arrivals);
  return trace;
}

Trace Trace::Rare(uint64_t seed) { return {"rare", RandomArrivals(seed, 1.0 / 7200)}; }

PoolHistory SimulatePool(const Trace& trace, const PoolLimits& limits) {
  return SimulatedPool(limits).Run(trace);
}

uint32_t SmallestFixedPool(const Trace& trace, double hit_rate) {
  uint32_t size = 0;
  while (SimulateFixedPool(trace, size).hit_rate < hit_rate) ++size;
  return size;
}

}  // namespace bulkhead
