// Makes the programs in the guest trust the gateway's CA.
#pragma once

#include "base/io/process.h"

namespace bulkhead::guest {

// Adds it to the system's store. Returns the variables for programs that carry a store of their
// own.
Environment TrustAuthority(std::string_view certificate_pem);

}  // namespace bulkhead::guest
