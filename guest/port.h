// The guest's end of a channel to the host.
#pragma once

#include <string>

#include "base/link/link.h"

namespace bulkhead::guest {

// Carries `link` over the virtio-serial port of this name, however often the host reconnects.
Task<> ServePort(std::string name, Link& link);

}  // namespace bulkhead::guest
