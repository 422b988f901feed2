// The gateway role: the only way out of the VMs of one worker.
#pragma once

#include "base/async/task.h"
#include "schemas/config.pb.h"

namespace bulkhead::gateway {

// Until it is cancelled.
Task<> RunGateway(Config config);

// Makes the installation's CA and sealing keys where the config says, unless they are there.
void EnsureKeys(const Config::Gateway& config);

}  // namespace bulkhead::gateway
