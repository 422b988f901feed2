// Serves a worker's connection about one VM. See schemas/gateway.proto.
#pragma once

#include "gateway/connection.h"

namespace bulkhead::gateway {

// The VM has a network until this ends: when it is detached, when the worker hangs up, or when the
// worker's lease runs out.
Task<> ServeOrders(Services services, Fd worker);

}  // namespace bulkhead::gateway
