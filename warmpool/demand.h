// How many slots of a template a worker should keep ready, from the jobs that it has lately seen.
//
// A pool is a queue in reverse: each job takes a slot, and refills put them back one at a time. A
// job misses when the refills are a whole pool behind, so the pool is made as deep as that backlog
// gets for all but one job in two hundred. Nothing here reads a clock.
#pragma once

#include <cstdint>
#include <optional>

#include "base/clock.h"

namespace bulkhead {

struct Demand {
  double per_second = 0;
  double burstiness = 1;               // How many come together; 1 if they come independently.
  std::optional<Duration> unused_for;  // Nothing if it has never been used.
};

struct PoolLimits {
  uint32_t least = 0;
  uint32_t most = 0;
  Duration keep_warm{};  // One slot stays for so long after the last use.
};

uint32_t TargetSlots(const Demand& demand, Duration refill_time, const PoolLimits& limits);

// A sum whose terms lose their weight as they age.
class FadingSum {
 public:
  explicit FadingSum(Duration memory) : memory_(memory) {}

  void Add(Time now, double term);
  double At(Time now) const;
  double PerSecond(Time now) const { return At(now) / Seconds(memory_); }

 private:
  Duration memory_;
  Time updated_;
  double sum_ = 0;
};

// A mean in which the latest durations count most.
class RecentMean {
 public:
  void Add(Duration span) { mean_ = mean_ ? *mean_ + (span - *mean_) / 8 : span; }
  Duration ValueOr(Duration guess) const { return mean_.value_or(guess); }

 private:
  std::optional<Duration> mean_;
};

class PoolSizer {
 public:
  void NoteArrival(Time now);
  // That it is about to be wanted.
  void NoteUse(Time now) { last_use_ = now; }
  void NoteRefill(Duration took) { refill_time_.Add(took); }

  Demand DemandAt(Time now) const;
  // Rises at once, and falls a little later, so that no slot is dropped only to be made again.
  uint32_t Target(Time now, const PoolLimits& limits);
  // The share of the time that refills take. From 1 on, no pool is deep enough.
  double RefillLoad(Time now) const { return arrivals_.PerSecond(now) * Seconds(refill_time()); }

 private:
  static constexpr Duration kMemory = 2min;
  static constexpr Duration kBurstSpan = 2s;

  Duration refill_time() const { return refill_time_.ValueOr(100ms); }

  FadingSum arrivals_{kMemory};
  FadingSum latest_arrivals_{kBurstSpan};
  FadingSum companions_{kMemory};  // Of each arrival: those just before it, beyond chance.
  RecentMean refill_time_;
  std::optional<Time> last_use_;
  uint32_t target_ = 0;
  Time target_needed_at_;
};

}  // namespace bulkhead
