// Where Bulkhead's own servers are, so that no grant of a name or a range opens them by accident.
#pragma once

#include "base/async/task.h"
#include "gateway/policy/grants.h"

namespace bulkhead::gateway {

// NATS, Redis, S3, the proxy, the collector, the api, the worker and the monitor as configured, and
// gateway.control_plane. Names are looked up once; one that does not resolve is logged and left
// out.
Task<std::vector<Route>> FindControlPlane(const Config& config);

}  // namespace bulkhead::gateway
