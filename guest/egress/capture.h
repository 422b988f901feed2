// Brings every outgoing TCP connection to one listener, with no network card and no firewall.
//
// A route makes all of IPv4 local. That alone would hand connections to any server of the guest's
// that listens on every address, so a BPF program picks our listener for all but 127.0.0.0/8.
// This is a convenience, not a barrier: with it undone, the VM has no way out at all.
#pragma once

#include "base/io/fd.h"

namespace bulkhead::guest {

// In effect while it exists. An accepted socket's own address is where its peer was going.
class ConnectionCapture {
 public:
  explicit ConnectionCapture(const Fd& listener);

 private:
  Fd map_;
  Fd attachment_;
};

}  // namespace bulkhead::guest
