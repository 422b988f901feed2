// Where a guest listens for its two channels, under a VMM that gives it a vsock.
#pragma once

#include <cstdint>

namespace bulkhead {

// Below 1024, which only root may bind.
constexpr uint32_t kControlVsockPort = 701;
constexpr uint32_t kEgressVsockPort = 702;

}  // namespace bulkhead
