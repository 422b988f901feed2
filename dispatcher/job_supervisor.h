// Sees one job from its queue to its published result.
//
// Every step starts by reading the job's record, so it does not matter how far an earlier
// dispatcher got, or whether another is doing the same right now.
#pragma once

#include "dispatcher/placement.h"
#include "store/jetstream/consumer.h"
#include "store/store.h"

namespace bulkhead {

struct DispatcherContext {
  const Config& config;
  Store& store;
  Placement& placement;
};

// `turn` is given back as soon as the job no longer waits for room.
Task<> SuperviseJob(DispatcherContext context, Tenant tenant,
                    std::unique_ptr<Consumer::Delivery> delivery, Semaphore::Permit turn);

}  // namespace bulkhead
