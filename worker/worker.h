// The worker role: owns the VMs of one host.
#pragma once

#include "base/async/task.h"
#include "schemas/config.pb.h"

namespace bulkhead {

// Runs until `stop` ends, and then drains.
Task<> RunWorker(Config config, Task<> stop);

// Builds and snapshots the base template, unless that is cached.
Task<> PrepareBaseTemplate(Config config);

}  // namespace bulkhead
