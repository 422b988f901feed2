// Answers the worker's requests. See schemas/guest.proto.
#pragma once

#include "base/async/task.h"
#include "guest/layers/root.h"

namespace bulkhead::guest {

// Runs for as long as the VM does.
Task<> RunAgent(Layers layers);

}  // namespace bulkhead::guest
