// A route makes all of IPv4 local. That alone would hand connections to any server of the guest's
// that listens on every address, so a BPF program picks our listener for all but the guest's own.
#pragma once

#include <memory>

#include "guest/egress/capture.h"

namespace bulkhead::guest {

std::unique_ptr<ConnectionCapture> CaptureByBpf(const Fd& listener, const Fd& name_server);

}  // namespace bulkhead::guest
