// Rewrites the snapshots of Bulkhead 0.1 in today's format, which encrypts them.
//
// A record changes in one step, once all of its new chunks are durable. Any number may do this at
// once.
#pragma once

#include "snapshots/content_store.h"

namespace bulkhead {

// For one that is needed now. Returns its record as it then is.
Task<SnapshotRecord> MigrateSnapshot(ContentStore& store, const Tenant& tenant, std::string id);

// For all that are left. The old packs go once no record needs them, so one damaged snapshot keeps
// them until it is deleted.
Task<> MigrateSnapshots(ContentStore& store, const Tenant& tenant);

}  // namespace bulkhead
