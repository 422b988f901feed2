// Sees one job from its queue to its published result.
//
// Every step starts by reading the job's record, so it does not matter how far an earlier
// dispatcher got, or whether another is doing the same right now.
#pragma once

#include "dispatcher/queue_window.h"
#include "store/jetstream/consumer.h"
#include "warmpool/fleet.h"

namespace bulkhead {

Task<> SuperviseJob(Store& store, Fleet& fleet, Tenant tenant,
                    std::unique_ptr<Consumer::Delivery> delivery,
                    std::unique_ptr<QueueWindow::Turn> turn);

}  // namespace bulkhead
