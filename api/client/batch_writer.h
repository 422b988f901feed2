// Checks every job of a draft as a submission would, and stores them all in one blob.
#pragma once

#include "api/client/batch_draft.h"
#include "api/client/callers.h"
#include "store/store.h"
#include "warmpool/placement.h"

namespace bulkhead {

// The batch's record as it begins. If any job is bad this throws, naming up to 20 by their places,
// and has stored nothing.
Task<BatchRecord> WriteBatch(Store& store, Placement& placement, const Caller& caller,
                             const BatchId& id, BatchDraft& draft);

}  // namespace bulkhead
