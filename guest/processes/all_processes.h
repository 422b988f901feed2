// Every process but the agent, whoever started it.
#pragma once

#include <sys/types.h>

#include <vector>

#include "base/async/task.h"

namespace bulkhead::guest {

std::vector<pid_t> AllProcesses();
// Whether all its threads are known to have stopped or ended.
bool IsStopped(pid_t process);
bool MayWriteThroughAMapping(pid_t process);

Task<> EndAllProcesses();

}  // namespace bulkhead::guest
