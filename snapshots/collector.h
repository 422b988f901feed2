// Frees the chunks that no snapshot needs. It takes no lock and waits for nobody.
//
// A writer's own packs are safe while its pending record is there, and what it inherits is in that
// record too. What it borrows is not, so the collector first condemns a pack in the tenant's
// ledger, and then looks once more at what is live. A writer looks at the ledger after it has
// written its record, so one of the two sees the other.
#pragma once

#include "snapshots/content_store.h"

namespace bulkhead {

// Returns how many packs it removed or compacted. A snapshot that cannot be read keeps the packs of
// its families, and no others.
Task<size_t> CollectChunks(ContentStore& store, const Tenant& tenant);

}  // namespace bulkhead
