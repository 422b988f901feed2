// The api role: the HTTP front. It keeps no state, so any number may run.
#pragma once

#include "base/async/task.h"
#include "schemas/config.pb.h"

namespace bulkhead {

// Runs until it is cancelled.
Task<> RunApi(Config config);

}  // namespace bulkhead
