// Files, read and changed on a user's behalf.
#pragma once

#include "base/link/message_stream.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

// The agent's own temporary files begin with this,
constexpr std::string_view kDraftPrefix = ".bulkhead-";
// and with this if they are to replace a file.
constexpr std::string_view kRevisionPrefix = ".bulkhead-over-";

Task<> ServeFileRequest(const FileRequest& request, MessageStream& host);

}  // namespace bulkhead::guest
