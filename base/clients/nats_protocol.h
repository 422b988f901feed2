// NATS's client protocol as bytes: https://docs.nats.io/reference/reference-protocols/nats-protocol
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace bulkhead {

struct NatsMessage {
  std::string subject;
  std::string data;
  std::map<std::string, std::string> headers;  // "Status" is set by the server's own replies.
  std::string reply_to;
};

// These append a command. They throw kInvalidArgument for a subject that would end it early, and
// kTooLarge for a message for which the server would hang up.
void AppendPublish(std::string& wire, const NatsMessage& message, size_t max_payload);
void AppendSubscribe(std::string& wire, uint64_t id, std::string_view subject,
                     std::string_view group);
void AppendUnsubscribe(std::string& wire, uint64_t id);

// One thing that a server says.
struct NatsOperation {
  enum class Kind { kMessage, kPing, kPong, kInfo, kError, kOk };

  Kind kind;
  uint64_t subscription = 0;
  NatsMessage message;  // Of kInfo and kError, its data is their text.
  size_t size = 0;      // On the wire.
};

// The one that `wire` begins with, once that is whole. Throws kInvalidArgument if it is none.
std::optional<NatsOperation> ParseOperation(std::string_view wire);

}  // namespace bulkhead
