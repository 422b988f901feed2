// Brings every outgoing TCP connection to one listener, with no network card.
//
// This is a convenience, not a barrier: with it undone, the machine has no way out at all.
#pragma once

#include <netinet/in.h>

#include "base/io/fd.h"

namespace bulkhead::guest {

// In effect while it exists.
class ConnectionCapture {
 public:
  virtual ~ConnectionCapture() = default;

  // After every restore.
  virtual void Renew() {}
  // Where the peer of an accepted connection was going.
  virtual sockaddr_in DestinationOf(const Fd& connection) const = 0;
};

}  // namespace bulkhead::guest
