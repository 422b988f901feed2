// Publishes the state of the queues and the fleet as metrics, with the number of workers wanted.
#pragma once

#include <set>

#include "store/store.h"
#include "warmpool/registry.h"

namespace bulkhead {

// Until it is cancelled. `tenants` may change meanwhile.
Task<> PublishFleetMetrics(Store& store, Registry& registry, const Config& config,
                           const std::set<Tenant>& tenants);

}  // namespace bulkhead
