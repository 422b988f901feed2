// Sees one job from its queue to its published result.
//
// Every step starts by reading the job's record, so it does not matter how far an earlier
// dispatcher got, or whether another is doing the same right now.
#pragma once

#include "dispatcher/queue_window.h"
#include "warmpool/fleet.h"

namespace bulkhead {

// Says whether the job succeeded. Its message may be acknowledged at once, but no later.
Task<bool> SuperviseJob(Store& store, Fleet& fleet, Tenant tenant, QueuedJob queued,
                        QueueWindow::Turn& turn);

}  // namespace bulkhead
