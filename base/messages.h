// Protobuf messages as JSON and as bytes. Parsing is strict, since people write these.
#pragma once

#include <google/protobuf/message.h>
#include <google/protobuf/timestamp.pb.h>

#include <string>
#include <string_view>

#include "base/clock.h"

namespace bulkhead {

using Message = google::protobuf::Message;

// Protobuf's JSON mapping, with default values written out.
std::string ToJson(const Message& message);

enum class UnknownFields { kRefuse, kKeep };

// Two or three bytes of input can become a message of two hundred, so a limit on bytes is not
// enough. This is above what the largest job has.
constexpr size_t kMostValues = 120'000;

// These throw kInvalidArgument. JSON may begin with a byte order mark, and nest 64 deep. Binary
// input is held to kMostValues if unknown fields are refused, which is when a user wrote it.
void ParseJson(std::string_view json, Message& message, UnknownFields unknown,
               size_t most_values = kMostValues);
void ParseBinary(std::string_view bytes, Message& message, UnknownFields unknown);

template <class T>
T FromJson(std::string_view json, UnknownFields unknown = UnknownFields::kRefuse,
           size_t most_values = kMostValues) {
  T message;
  ParseJson(json, message, unknown, most_values);
  return message;
}

// For what another role wrote, perhaps in a later release.
template <class T>
T FromBinary(std::string_view bytes, UnknownFields unknown = UnknownFields::kKeep) {
  T message;
  ParseBinary(bytes, message, unknown);
  return message;
}

// Reads only the strings at the top, up to wherever the bytes go wrong. Says whether they never do.
bool SalvageBinary(std::string_view bytes, Message& message);

// The most that a body takes while it is parsed, checked and passed on, if that makes so many
// `copies` of its bytes at once.
size_t MemoryToParse(std::string_view body, bool binary, size_t copies);

// Equal messages give equal bytes, whatever the order of their maps.
std::string ToCanonicalBinary(const Message& message);

google::protobuf::Timestamp ToTimestamp(WallTime time);
WallTime FromTimestamp(const google::protobuf::Timestamp& timestamp);

}  // namespace bulkhead
