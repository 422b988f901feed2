// Files, read and changed with the user's rights.
#pragma once

#include "base/link/message_stream.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

// The agent's own temporary files begin with this.
constexpr std::string_view kDraftPrefix = ".bulkhead-";

Task<> ServeFileRequest(const FileRequest& request, MessageStream& host);

}  // namespace bulkhead::guest
