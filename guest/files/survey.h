// Lists the VM's own disk: all that differs from the image. Two such lists make a diff.
#pragma once

#include "base/link/message_stream.h"
#include "guest/layers/root.h"

namespace bulkhead::guest {

Task<> SendSurvey(const Layers& layers, MessageStream& host);

}  // namespace bulkhead::guest
