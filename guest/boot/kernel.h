// What a restored or woken kernel has to be told, and what only it knows.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/async/task.h"

namespace bulkhead::guest {

// Every copy of a snapshot starts with the same random generator.
void ReseedKernel(std::string_view entropy);
// The clock stands still while the VM is paused.
void SetClock(int64_t unix_nanos);
// All but the agent, and then syncs: the disk is consistent, and stays as it is.
Task<> EndAllProcesses();

}  // namespace bulkhead::guest
