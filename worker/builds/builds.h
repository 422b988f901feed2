// Takes template builds from their queue, several at a time, and sees each to its end.
//
// One whose worker dies is taken by another, and goes on from its last cached step.
#pragma once

#include "worker/context.h"

namespace bulkhead {

// Until it is cancelled.
Task<> RunBuilds(const WorkerContext& context, WorkerId worker);

}  // namespace bulkhead
