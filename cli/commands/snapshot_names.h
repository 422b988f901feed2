// Lets users call a snapshot by the name that they gave it.
#pragma once

#include <string>

#include "base/async/task.h"

namespace bulkhead {

// A name means the newest snapshot of `sandbox` that has it, or else the tenant's only one. Any
// other word is taken for an id.
Task<std::string> SnapshotIdOf(std::string word, std::string sandbox = {});

}  // namespace bulkhead
