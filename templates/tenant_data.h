// All that a tenant has in the blob store.
#pragma once

#include "store/store.h"

namespace bulkhead {

// Lists it, and notes the sum as the tenant's usage.
Task<uint64_t> CountStoredBytes(Store& store, const Tenant& tenant);

// Removes its snapshots, volumes, templates and uploads. The blobs of its jobs are left to expire
// if they are encrypted, so that whoever reads one is told what has become of it.
Task<> RemoveStoredData(Store& store, const Tenant& tenant);

}  // namespace bulkhead
