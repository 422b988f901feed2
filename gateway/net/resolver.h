// Looks names up with c-ares. Unlike getaddrinfo it needs no thread, so one guest's slow names
// cannot hold up another's.
#pragma once

#include <string>
#include <vector>

#include "base/async/task.h"
#include "model/egress/host.h"

namespace bulkhead::gateway {

// The addresses of exactly that name, with no search domain added, best first. `servers` is
// "address:port,...", or empty for the system's. Throws kUnavailable if there are none.
Task<std::vector<egress::Address>> Resolve(const egress::Host& name, const std::string& servers);

}  // namespace bulkhead::gateway
