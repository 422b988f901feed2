// A rule in one word, as `--allow` takes it and as a denial suggests it:
//
//   [METHOD,... ][https|http|wss|ws|tls|tcp://]HOST[:PORT][/PATH]     or     RANGE[:PORT]
#pragma once

#include <string_view>

#include "model/egress/host.h"
#include "schemas/egress.pb.h"

namespace bulkhead::egress {

// Throws kInvalidArgument for what has not this shape. MakePolicy checks the parts.
EgressRule ParseShorthand(std::string_view text);

// The shortest word that allows this use of a destination.
std::string Shorthand(const Destination& to, EgressRule::Protocol protocol, bool websocket);

}  // namespace bulkhead::egress
