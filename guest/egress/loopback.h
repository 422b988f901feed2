// What the `ip` command would do to the loopback interface. Addresses are in host byte order.
#pragma once

#include <cstdint>

namespace bulkhead::guest {

// ip address replace ADDRESS/PREFIX dev lo
void AddLoopbackAddress(uint32_t address, uint8_t prefix);
// ip route replace local 0.0.0.0/0 dev lo src 127.0.0.1
void MakeEveryAddressLocal();

}  // namespace bulkhead::guest
