// Replies that are server-sent events.
#pragma once

#include "api/client/agent_call.h"
#include "api/client/output_follower.h"
#include "base/http/events.h"
#include "base/http/server.h"

namespace bulkhead {

HttpResponse EventStream(std::function<Task<>(const HttpResponse::Emit&)> produce);
// Sends what `translate` makes of each of the agent's events. If the request fails, the last event
// is `error`, with an error's usual body.
HttpResponse AgentEventStream(std::shared_ptr<AgentCall> agent,
                              std::function<std::string(const guest::Event&)> translate);

ServerEvent ToEvent(const OutputEvent& news);
ServerEvent ToEvent(const Error& error);

}  // namespace bulkhead
