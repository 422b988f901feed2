// The guest's end of a channel to the host.
#pragma once

#include <string>

#include "base/link/link.h"

namespace bulkhead::guest {

// Carries `link` over the channel "control" or "egress", however often the host reconnects. A
// channel is a vsock port if the VM has a vsock, and otherwise a virtio-serial port.
Task<> ServePort(std::string name, Link& link);

}  // namespace bulkhead::guest
