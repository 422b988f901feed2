// Frees the chunks and templates that no snapshot needs. It takes no lock and waits for nobody.
//
// It first condemns the packs that are mostly garbage, in the tenant's ledger. From then on no new
// snapshot relies on them: a writer that began before sees the ledger's generation change, and
// stores its content again. Only then does the collector find what is live, copy that out of the
// condemned packs, and delete them. A restore that misses a pack looks again, and finds the copy.
#pragma once

#include "snapshots/catalog.h"

namespace bulkhead {

// Returns how many packs it removed. If any snapshot's tree cannot be read, it removes none.
Task<size_t> CollectChunks(SnapshotCatalog& catalog, const Tenant& tenant);

}  // namespace bulkhead
