// Looks after the sandboxes that no worker does: it brings back those whose worker went away, and
// deletes paused ones that have expired. Every api runs one; compare-and-set keeps them apart.
#pragma once

#include "api/client/system.h"

namespace bulkhead {

// Until it is cancelled.
Task<> RunSandboxRecovery(System& system);

}  // namespace bulkhead
