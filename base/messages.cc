#include "base/messages.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/json/parser.h"

namespace bulkhead {
namespace {

namespace pb = google::protobuf;

using Wire = pb::internal::WireFormatLite;

// Walks a message without building it, and says whether it is well formed. `visit` gets the field
// if that is known, and the contents if it has a length. No schema of ours has groups.
using FieldVisitor = std::function<void(const pb::FieldDescriptor*, std::string_view)>;
bool ForEachField(std::string_view bytes, const pb::Descriptor& type, const FieldVisitor& visit) {
  pb::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                 static_cast<int>(bytes.size()));
  while (const uint32_t tag = input.ReadTag()) {
    const Wire::WireType kind = Wire::GetTagWireType(tag);
    int length = 0;
    if (kind == Wire::WIRETYPE_LENGTH_DELIMITED) {
      if (!input.ReadVarintSizeAsInt(&length) || !input.Skip(length)) return false;
    } else if (kind == Wire::WIRETYPE_START_GROUP || !Wire::SkipField(&input, tag)) {
      return false;
    }
    visit(type.FindFieldByNumber(Wire::GetTagFieldNumber(tag)),
          bytes.substr(input.CurrentPosition() - length, length));
  }
  return input.ConsumedEntireMessage();
}

[[noreturn]] void FailMalformed(const pb::Descriptor& type) {
  Fail(Code::kInvalidArgument, "malformed Protobuf: not a {}", type.name());
}

// Adds to `values`. A packed list counts as one for each byte.
void CountValues(std::string_view bytes, const pb::Descriptor& type, size_t& values, int depth) {
  const auto count = [&](const pb::FieldDescriptor* field, std::string_view contents) {
    values += field && field->is_packable() ? std::max<size_t>(contents.size(), 1) : 1;
    if (values > kMostValues)
      Fail(Code::kInvalidArgument, "the Protobuf message has more than {} values", kMostValues);
    if (field && field->message_type())
      CountValues(contents, *field->message_type(), values, depth + 1);
  };
  if (depth > pb::io::CodedInputStream::GetDefaultRecursionLimit() ||
      !ForEachField(bytes, type, count))
    FailMalformed(type);
}

void RefuseUnknownFields(const Message& message) {
  const pb::Reflection& access = *message.GetReflection();
  if (const auto& unknown = access.GetUnknownFields(message); !unknown.empty()) {
    Fail(Code::kInvalidArgument, "unknown field number {} in a Protobuf {}",
         unknown.field(0).number(), message.GetDescriptor()->name());
  }
  std::vector<const pb::FieldDescriptor*> fields;
  access.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (!field->message_type() || field->is_map()) continue;
    if (!field->is_repeated()) RefuseUnknownFields(access.GetMessage(message, field));
    for (int i = 0; field->is_repeated() && i < access.FieldSize(message, field); ++i) {
      RefuseUnknownFields(access.GetRepeatedMessage(message, field, i));
    }
  }
}

}  // namespace

void ParseJson(std::string_view json, Message& message, UnknownFields unknown, size_t most_values) {
  message.Clear();
  MessageBuilder builder(message, unknown);
  JsonParser(builder, most_values).Feed(json, /*is_last=*/true);
  if (!builder.problem().empty()) throw Error(Code::kInvalidArgument, builder.problem());
}

void ParseBinary(std::string_view bytes, Message& message, UnknownFields unknown) {
  const pb::Descriptor& type = *message.GetDescriptor();
  if (size_t values = 0; unknown == UnknownFields::kRefuse) CountValues(bytes, type, values, 0);
  const pb::LogSilencer quiet;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) FailMalformed(type);
  if (unknown == UnknownFields::kRefuse) RefuseUnknownFields(message);
}

bool SalvageBinary(std::string_view bytes, Message& message) {
  const auto keep = [&](const pb::FieldDescriptor* field, std::string_view contents) {
    if (field && field->type() == pb::FieldDescriptor::TYPE_STRING && !field->is_repeated())
      message.GetReflection()->SetString(&message, field, std::string(contents));
  };
  return ForEachField(bytes, *message.GetDescriptor(), keep);
}

size_t MemoryToParse(std::string_view body, bool binary, size_t copies) {
  constexpr size_t kBytesPerValue = 256;
  const auto precedes_value = [](char c) { return c == ',' || c == '[' || c == '{'; };
  const size_t values =
      binary || body.size() > 1_MiB ? body.size() : std::ranges::count_if(body, precedes_value);
  return copies * body.size() + kBytesPerValue * std::min(values, kMostValues);
}

std::string ToCanonicalBinary(const Message& message) {
  std::string bytes(message.ByteSizeLong(), '\0');
  {
    pb::io::ArrayOutputStream sink(bytes.data(), static_cast<int>(bytes.size()));
    pb::io::CodedOutputStream coder(&sink);
    coder.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&coder);
  }
  return bytes;
}

pb::Timestamp ToTimestamp(WallTime time) {
  pb::Timestamp timestamp;
  timestamp.set_seconds(time.time_since_epoch() / 1s);
  // Microseconds are the most that common date parsers take.
  timestamp.set_nanos(static_cast<int32_t>(time.time_since_epoch() % 1s / 1us * 1000));
  return timestamp;
}

WallTime FromTimestamp(const pb::Timestamp& timestamp) {
  return WallTime(timestamp.seconds() * 1s + timestamp.nanos() * 1ns);
}

}  // namespace bulkhead
