#pragma once

#include <algorithm>
#include <cstdint>

#include "base/clock.h"

namespace bulkhead::gateway {

// Admits events at a rate, in bursts of up to one second's worth. A rate of zero is no limit.
class TokenBucket {
 public:
  bool TryTake(uint32_t per_second, Time now) {
    if (per_second == 0) return true;
    const Time full_again = std::max(full_at_, now) + Duration(1s) / per_second;
    if (full_again > now + 1s) return false;
    full_at_ = full_again;
    return true;
  }

 private:
  Time full_at_;
};

}  // namespace bulkhead::gateway
