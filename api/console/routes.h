// Serves the web console, which is built from console/ and uses the REST API like any client.
#pragma once

#include "api/client/system.h"

namespace bulkhead::console {

void AddRoutes(Router& router, System& system);

}  // namespace bulkhead::console
