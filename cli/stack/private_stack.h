// For a command that finds no stack running: one of its own, which leaves nothing behind.
#pragma once

#include "base/io/stop_signals.h"
#include "cli/api_client.h"
#include "cli/stack/stack.h"

namespace bulkhead {

// Returns the exit code of `use`, or that of a signal which comes while the stack starts.
// With `kept`, its state is in that folder, and is there again the next time.
Task<int> WithPrivateStack(StackPlan plan, StopSignals& signals,
                           std::function<Task<int>(const ApiAccess&)> use, const Path& kept = {});

}  // namespace bulkhead
