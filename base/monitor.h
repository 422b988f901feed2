// What every role serves to its operator: /metrics, /healthz and /readyz.
#pragma once

#include <functional>
#include <string>

#include "base/http/server.h"

namespace bulkhead {

// What keeps the role from working, or nothing once it is ready.
using Obstacle = std::function<std::string()>;

// /healthz answers whenever the loop turns. /readyz answers 503 with the obstacle, if there is one;
// with ?exclude=NAME, not for one that begins "NAME:". So a role reports that kind last.
void AddMonitorRoutes(Router& router, Obstacle obstacle);

// Serves them on an address of their own, until it is cancelled.
Task<> ServeMonitor(std::string address, Obstacle obstacle);

}  // namespace bulkhead
