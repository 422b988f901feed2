// What E2B's code-interpreter packages expect to find on a sandbox's port 49999.
#pragma once

#include "api/client/system.h"
#include "base/http/server.h"

namespace bulkhead::e2b {

// For a request that has been admitted to the sandbox.
Task<HttpResponse> ServeInterpreter(System& system, HttpRequest& request, const SandboxKey& key);

}  // namespace bulkhead::e2b
