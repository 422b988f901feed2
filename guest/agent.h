// Answers the worker's requests. See schemas/guest.proto.
#pragma once

#include "base/async/task.h"

namespace bulkhead::guest {

// Runs for as long as the VM does.
Task<> RunAgent();

}  // namespace bulkhead::guest
