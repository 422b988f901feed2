// The MCP server, as Streamable HTTP on /mcp. `bulkhead mcp` relays standard input to it.
#pragma once

#include "api/client/system.h"
#include "base/http/server.h"

namespace bulkhead::mcp {

void AddMcpRoute(Router& router, System& system);

}  // namespace bulkhead::mcp
