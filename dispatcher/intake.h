// Turns what NATS clients publish into jobs, or into REJECTED results. It does not wait for a
// worker, so such a job can be looked up and cancelled at once, and a bad message blocks nothing.
#pragma once

#include "store/store.h"
#include "warmpool/placement.h"

namespace bulkhead {

// The id that a spec asks for, even if it cannot be run: its publisher listens for that one.
std::optional<JobId> SalvageId(std::string_view message);

// Runs until it is cancelled.
Task<> RunIntake(Store& store, Placement& placement, Tenant tenant);

}  // namespace bulkhead
