// Frees the versions, images and uploads that nothing needs any more.
#pragma once

#include "snapshots/catalog.h"
#include "store/store.h"

namespace bulkhead {

// A version is needed while a tag, a sandbox or a snapshot names it. It stays for `grace` after
// that, for the jobs that were queued with it.
Task<> CollectTemplates(Store& store, SnapshotCatalog& snapshots,
                        const std::vector<Tenant>& tenants, Duration grace, WallTime now);

}  // namespace bulkhead
