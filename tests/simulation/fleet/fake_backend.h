// A backend whose VMs are objects in this process. Its snapshots go through the real catalog.
#pragma once

#include "tests/simulation/fleet/ledger.h"
#include "tests/simulation/world/trouble.h"
#include "worker/worker.h"

namespace bulkhead::simulation {

// Of one host.
struct VmFaults {
  Trouble starts_fail;
  Trouble saves_fail;
};
// What the errors that those cause say.
inline constexpr const char* kInjectedFault = "an injected fault";

BackendsOpener FakeBackends(Ledger& ledger, VmFaults& faults);

}  // namespace bulkhead::simulation
