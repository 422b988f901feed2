// A build's COPY. The agent does it, since an image need have no program that could.
#pragma once

#include "base/link/message_stream.h"
#include "guest/layers/root.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

Task<> ReceiveCopy(MessageStream& host);
Task<> SendCopy(const CopyOut& request, const Layers& layers, MessageStream& host);

}  // namespace bulkhead::guest
