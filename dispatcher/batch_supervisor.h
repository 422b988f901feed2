// Sees a tenant's batches through, job by job.
//
// A batch's record says which of its jobs have finished, and is written a few times a second.
// Whoever takes the batch over goes on from there, and the jobs' own records say the rest. So
// memory does not grow with a batch, and it does no harm if two dispatchers have one at once.
#pragma once

#include "dispatcher/queue_window.h"
#include "store/store.h"
#include "warmpool/fleet.h"

namespace bulkhead {

// Until it is cancelled. Each batch gets a sibling of `window`.
Task<> RunBatches(Store& store, Fleet& fleet, Tenant tenant, const QueueWindow& window);

}  // namespace bulkhead
