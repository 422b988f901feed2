// The dispatcher role: takes jobs from the tenants' queues, places them on workers, and sees each
// through to one published result. It keeps no state of its own, so any number may run.
#pragma once

#include "base/async/task.h"
#include "schemas/config.pb.h"

namespace bulkhead {

// Runs until it is cancelled.
Task<> RunDispatcher(Config config);

}  // namespace bulkhead
