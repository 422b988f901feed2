// A tenant that has stored its quota may keep and use all of it, but not ask for more. Pauses and
// rolling snapshots go on, since to refuse them would lose work.
#pragma once

#include "store/store.h"

namespace bulkhead {

// Throws kExhausted if its snapshots, volumes, templates, uploads and large jobs reach
// quota.max_stored_mib. `arriving` is what an upload has stored that is not counted yet.
Task<> RequireStorageRoom(Store& store, const Tenant& tenant, uint64_t arriving = 0);
// The same, whatever room the disk has.
Task<> RequireStorageQuota(Store& store, const Tenant& tenant, uint64_t arriving = 0);

}  // namespace bulkhead
