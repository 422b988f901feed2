#pragma once

#include "base/async/task.h"
#include "base/io/files.h"

namespace bulkhead::simulation {

// Says yes to a worker's every order, and carries no traffic. Until it is cancelled.
Task<> RunFakeGateway(Path socket);

}  // namespace bulkhead::simulation
