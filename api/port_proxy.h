// Proxies HTTP, WebSocket included, to a server in a sandbox.
//
// Each request has a guest connection of its own and is written anew, so that the guest never sees
// the credential that admitted it, nor a later request on the client's connection.
#pragma once

#include "api/client/agent_call.h"
#include "api/guest_content.h"
#include "base/http/server.h"

namespace bulkhead {

// Throws kInvalidArgument unless it is a port's number.
uint16_t ParsePort(std::string_view text);

// Upgrades the client's connection to one with the port. Throws kNotFound if nothing listens there.
Task<HttpResponse> TunnelToPort(WorkerAnswer way, uint16_t port, MemoryAccount account);

// Sends `head` and the request's body. Throws kNotFound if nothing listens on the port, and
// kTimedOut if what does gives no answer.
Task<HttpResponse> ProxyToPort(WorkerAnswer way, uint16_t port, PageOrigin origin,
                               HttpRequest& request, RequestHead head);

}  // namespace bulkhead
