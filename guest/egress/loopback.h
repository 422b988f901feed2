// What the `ip` command would do, mostly to the loopback interface. Addresses are in host byte
// order.
#pragma once

#include <cstdint>
#include <set>

#include "base/io/fd.h"

namespace bulkhead::guest {

// ip address replace ADDRESS/PREFIX dev lo
void AddLoopbackAddress(uint32_t address, uint8_t prefix);
// ip route replace local 0.0.0.0/0 dev lo src 127.0.0.1
void MakeEveryAddressLocal();
// Moves that route to the table `default`. Packets still arrive, but no address counts as ours, so
// only a transparent socket can answer them, and stray UDP is dropped instead of refused.
void MakeLoopbackTheLastResort();

// Those of any interface, outside 127.0.0.0/8.
std::set<uint32_t> OwnAddresses();
// A socket that has something to read after each change of those.
Fd SubscribeToAddresses();

}  // namespace bulkhead::guest
