#pragma once

#include "base/bytes.h"
#include "schemas/gateway.pb.h"

namespace bulkhead::egress {

// What a guest writes first on a stream of its egress link: a Dial, framed for a MessageStream.
// Nothing answers it, so the connection's own bytes can follow at once.
inline std::string DialPreamble(std::string_view host, uint32_t port) {
  gateway::Dial dial;
  dial.set_host(std::string(host));
  dial.set_port(port);
  std::string wire;
  AppendLittleEndian(wire, static_cast<uint32_t>(dial.ByteSizeLong()));
  return wire + dial.SerializeAsString();
}

}  // namespace bulkhead::egress
