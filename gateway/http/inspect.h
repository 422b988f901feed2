// What the gateway checks and changes in the heads that pass through it. These are pure functions,
// which throw a Refusal.
#pragma once

#include <memory>

#include "base/http/message.h"
#include "gateway/policy/decide.h"
#include "gateway/secrets/credential.h"

namespace bulkhead::gateway {

using Credentials = std::vector<std::shared_ptr<const Credential>>;

// Makes `head` the request that is forwarded to `to`, and returns what the policy is to judge. It
// must name that destination everywhere, and leave no doubt about where its body ends.
RequestLine InspectRequest(RequestHead& head, bool has_body, const Destination& to, bool tls);

bool IsCredentialHeader(std::string_view name);

// For a host that has secrets. Removes whatever would make the request someone else's, and asks
// for a reply in which an echo can be seen.
void StripForSecrets(RequestHead& head, const Credentials& credentials);

// The same for the headers of a rule, but the guest keeps its own credentials unless one of these
// takes their place.
void StripForRuleHeaders(RequestHead& head, const Credentials& headers);

// Makes `head` the response that is forwarded. `websocket_key` is the request's, if it had one.
void InspectResponse(ResponseHead& head, std::optional<std::string_view> websocket_key);

// The Sec-WebSocket-Accept that answers a Sec-WebSocket-Key.
std::string WebSocketAccept(std::string_view key);

}  // namespace bulkhead::gateway
