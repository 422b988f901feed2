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

// These throw kInvalidArgument. JSON may begin with a byte order mark, and nest 64 deep.
void ParseJson(std::string_view json, Message& message, UnknownFields unknown);
void ParseBinary(std::string_view bytes, Message& message, UnknownFields unknown);

template <class T>
T FromJson(std::string_view json, UnknownFields unknown = UnknownFields::kRefuse) {
  T message;
  ParseJson(json, message, unknown);
  return message;
}

// For what another role wrote, perhaps in a later release.
template <class T>
T FromBinary(std::string_view bytes, UnknownFields unknown = UnknownFields::kKeep) {
  T message;
  ParseBinary(bytes, message, unknown);
  return message;
}

// Equal messages give equal bytes, whatever the order of their maps.
std::string ToCanonicalBinary(const Message& message);

google::protobuf::Timestamp ToTimestamp(WallTime time);
WallTime FromTimestamp(const google::protobuf::Timestamp& timestamp);

}  // namespace bulkhead
