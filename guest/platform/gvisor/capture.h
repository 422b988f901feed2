// Two addresses with half of IPv4 each make all of it local, and a firewall rule redirects TCP for
// all but 127.0.0.0/8 to our listener. A restore loses both.
#pragma once

#include <memory>

#include "guest/egress/capture.h"

namespace bulkhead::guest {

std::unique_ptr<ConnectionCapture> CaptureByRedirect(const Fd& listener);

}  // namespace bulkhead::guest
