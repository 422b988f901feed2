// Returns the files that a job's `collect` patterns name.
#pragma once

#include "base/link/message_stream.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

// Those below the working folder that the user can read, as `file` events.
Task<> SendCollectedFiles(const Bundle& bundle, MessageStream& host);

}  // namespace bulkhead::guest
