// All that is random in a simulation comes from one seed.
#pragma once

#include <cstdint>
#include <iterator>
#include <random>

#include "base/clock.h"

namespace bulkhead::simulation {

// The standard fixes the engine's numbers but not those of its distributions, so none is used.
class Chance {
 public:
  explicit Chance(uint64_t seed) : engine_(seed) {}

  uint64_t Next() { return engine_(); }
  uint64_t Below(uint64_t limit) { return Next() % limit; }
  bool OneIn(uint64_t count) { return Below(count) == 0; }
  Duration Between(Duration least, Duration most) {
    return least + Duration(Below((most - least).count() + 1));
  }
  template <class Range>
  auto& Among(Range& choices) {
    return *std::next(std::begin(choices), static_cast<ptrdiff_t>(Below(std::size(choices))));
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace bulkhead::simulation
