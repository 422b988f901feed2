#include "warmpool/demand.h"

#include <algorithm>
#include <cmath>

namespace bulkhead {
namespace {

constexpr double kMissRate = 0.005;

// Each further slot divides the misses by e^x, where load * (e^x - 1) = x: the tail of a queue with
// random arrivals and a fixed service time.
double TailDecay(double load) {
  double low = 0;
  double high = 32;
  for (int step = 0; step < 24; ++step) {
    const double middle = (low + high) / 2;
    (load * std::expm1(middle) < middle ? low : high) = middle;
  }
  return high;
}

// For jobs that come one by one.
double DepthFor(double load) {
  const double misses_of_one_slot = load / (1 + load);
  if (misses_of_one_slot <= kMissRate) return 1;
  return 1 + std::log(misses_of_one_slot / kMissRate) / TailDecay(load);
}

}  // namespace

uint32_t TargetSlots(const Demand& demand, Duration refill_time, const PoolLimits& limits) {
  if (!demand.unused_for || *demand.unused_for > limits.keep_warm) return limits.least;
  // A burst is like one job that takes several slots.
  const double depth = demand.burstiness * DepthFor(demand.per_second * Seconds(refill_time));
  return std::max<uint32_t>(limits.least, std::lround(std::min<double>(depth, limits.most)));
}

void FadingSum::Add(Time now, double term) {
  sum_ = At(now) + term;
  updated_ = now;
}

double FadingSum::At(Time now) const {
  return sum_ == 0 ? 0 : sum_ * std::exp(-Seconds(now - updated_) / Seconds(memory_));
}

void PoolSizer::NoteArrival(Time now) {
  const double by_chance = arrivals_.PerSecond(now) * Seconds(kBurstSpan);
  companions_.Add(now, latest_arrivals_.At(now) - by_chance);
  latest_arrivals_.Add(now, 1);
  arrivals_.Add(now, 1);
  NoteUse(now);
}

Demand PoolSizer::DemandAt(Time now) const {
  if (!last_use_) return {};
  // In a burst of n, a job has (n - 1) / 2 before it on average. The 1 makes old bursts fade.
  const double companions = std::max(companions_.At(now), 0.0) / (arrivals_.At(now) + 1);
  return {.per_second = arrivals_.PerSecond(now),
          .burstiness = 1 + 2 * companions,
          .unused_for = now - *last_use_};
}

uint32_t PoolSizer::Target(Time now, const PoolLimits& limits) {
  constexpr Duration kPatience = 20s;
  const uint32_t needed = TargetSlots(DemandAt(now), refill_time(), limits);
  if (needed >= target_ || now - target_needed_at_ > std::min(kPatience, limits.keep_warm)) {
    target_ = needed;
    target_needed_at_ = now;
  }
  return target_;
}

}  // namespace bulkhead
