// Replies in JSON. A large one is written as its client takes it, since as JSON a program's output
// may be six times its size.
#pragma once

#include "base/http/server.h"
#include "base/json/transcoder.h"
#include "base/link/message_stream.h"

namespace bulkhead {

// What a list that is read from the store reserves while it is made.
constexpr size_t kListMemory = 10_MiB;

// `write` gives the JSON in pieces.
HttpResponse StreamedJson(int status, std::function<Task<>(const HttpResponse::Emit&)> write);

Task<HttpResponse> JsonReply(int status, std::shared_ptr<const Message> message);

// With the next message of the stream, which is of the same type as `blank`.
Task<HttpResponse> RelayAsJson(std::shared_ptr<MessageStream> from, const Message& blank);

}  // namespace bulkhead
