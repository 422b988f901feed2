// A build's COPY. The agent does it, since an image need have no program that could.
#pragma once

#include "base/link/message_stream.h"

namespace bulkhead::guest {

Task<> ReceiveCopy(MessageStream& host);

}  // namespace bulkhead::guest
