// Looks after the sandboxes that no worker does: it brings back those whose worker went away, and
// deletes paused ones that have expired. Every dispatcher runs one; compare-and-set keeps them
// apart.
#pragma once

#include "warmpool/fleet.h"

namespace bulkhead {

// Until it is cancelled.
Task<> RunSandboxRecovery(Store& store, Fleet& fleet);

}  // namespace bulkhead
