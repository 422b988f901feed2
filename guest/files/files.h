// Files, read and changed on a user's behalf.
#pragma once

#include "base/link/message_stream.h"
#include "guest/layers/root.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

Task<> ServeFileRequest(const FileRequest& request, const Layers& layers, MessageStream& host);

}  // namespace bulkhead::guest
