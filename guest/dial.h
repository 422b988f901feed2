// Lets the host reach a server in the guest.
#pragma once

#include "base/link/message_stream.h"

namespace bulkhead::guest {

// Connects to the port on loopback, says so, and then carries the connection.
Task<> ServeDial(uint32_t port, MessageStream& host);

}  // namespace bulkhead::guest
