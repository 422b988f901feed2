// Thins every tenant's snapshots, and frees the storage that none needs.
#pragma once

#include "store/store.h"

namespace bulkhead {

// Until it is cancelled. Any number may run at once.
Task<> KeepSweepingSnapshots(Store& store, const Config& config);

}  // namespace bulkhead
