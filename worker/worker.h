// The worker role: owns the VMs of one host.
#pragma once

#include "base/async/task.h"
#include "schemas/config.pb.h"
#include "worker/backends/backends.h"

namespace bulkhead {

using BackendsOpener = std::function<Task<Backends>(BackendContext)>;

// Runs until `stop` ends, and then drains.
Task<> RunWorker(Config config, Task<> stop, BackendsOpener open_backends = OpenBackends);

}  // namespace bulkhead
