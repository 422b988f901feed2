// Every process but the agent, whoever started it.
#pragma once

#include <sys/types.h>

#include <vector>

#include "base/async/task.h"

namespace bulkhead::guest {

std::vector<pid_t> AllProcesses();
// Whether none of its threads can run, since it was stopped or has ended.
bool IsStopped(pid_t process);
// Whether it can write to a file without a system call.
bool HasWritableSharedMapping(pid_t process);

Task<> EndAllProcesses();

}  // namespace bulkhead::guest
