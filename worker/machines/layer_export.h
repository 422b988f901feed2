// Takes a machine's files as a layer: an image that any backend can lay over others.
#pragma once

#include "worker/machines/machine.h"

namespace bulkhead {

// Ends the machine's processes. Each export of one machine must go to the same file, which may come
// to hold `limit` bytes. The host writes what it is sent, and a guest that lies spoils only that.
Task<> ExportLayer(Machine& machine, guest::Export source, const Path& file, uint64_t limit);

}  // namespace bulkhead
