// ToJson, of base/messages.h. Protobuf's own printer serializes a message, parses that again and
// builds a tree, which for a small one costs more than all else that is done with it. So it gets
// only the rare parts.
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/wrappers.pb.h>

#include <cmath>
#include <ctime>

#include "base/error.h"
#include "base/messages.h"
#include "base/text/base64.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

namespace pb = google::protobuf;

class Printer {
  using Field = pb::FieldDescriptor;

 public:
  explicit Printer(std::string& json) : json_(json) {}

  void Print(const Message& message) {
    const pb::Descriptor& type = *message.GetDescriptor();
    if (const auto* time = pb::DynamicCastToGenerated<pb::Timestamp>(&message))
      return PrintTime(*time);
    if (type.well_known_type() != pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED)
      return LeaveToProtobuf(message);
    json_ += '{';
    for (int i = 0; i < type.field_count(); ++i) {
      const Field& field = *type.field(i);
      if (field.has_presence() && !message.GetReflection()->HasField(message, &field)) continue;
      PrintString(field.json_name());
      json_ += ':';
      field.is_repeated() ? PrintAll(message, field) : PrintValue(message, field, kOnly);
      json_ += ',';
    }
    Close('}');
  }

 private:
  static constexpr int kOnly = -1;  // As the index of a field that is not repeated.

  // Every map of ours has strings for keys.
  void PrintAll(const Message& message, const Field& field) {
    const pb::Reflection& access = *message.GetReflection();
    json_ += field.is_map() ? '{' : '[';
    for (int i = 0; i < access.FieldSize(message, &field); ++i) {
      if (field.is_map()) {
        const Message& entry = access.GetRepeatedMessage(message, &field, i);
        PrintValue(entry, *field.message_type()->map_key(), kOnly);
        json_ += ':';
        PrintValue(entry, *field.message_type()->map_value(), kOnly);
      } else {
        PrintValue(message, field, i);
      }
      json_ += ',';
    }
    Close(field.is_map() ? '}' : ']');
  }

  void PrintValue(const Message& message, const Field& field, int index) {
    using Access = pb::Reflection;
    const Access& access = *message.GetReflection();
    const auto get = [&](auto only, auto repeated, auto... more) -> decltype(auto) {
      return index == kOnly ? (access.*only)(message, &field, more...)
                            : (access.*repeated)(message, &field, index, more...);
    };
    switch (std::string scratch; field.cpp_type()) {
      case Field::CPPTYPE_BOOL:
        json_ += get(&Access::GetBool, &Access::GetRepeatedBool) ? "true" : "false";
        return;
      case Field::CPPTYPE_INT32:
        return PrintNumber(get(&Access::GetInt32, &Access::GetRepeatedInt32));
      case Field::CPPTYPE_UINT32:
        return PrintNumber(get(&Access::GetUInt32, &Access::GetRepeatedUInt32));
      case Field::CPPTYPE_INT64:
        return PrintString(std::to_string(get(&Access::GetInt64, &Access::GetRepeatedInt64)));
      case Field::CPPTYPE_UINT64:
        return PrintString(std::to_string(get(&Access::GetUInt64, &Access::GetRepeatedUInt64)));
      case Field::CPPTYPE_FLOAT:
        return PrintNumber(get(&Access::GetFloat, &Access::GetRepeatedFloat));
      case Field::CPPTYPE_DOUBLE:
        return PrintNumber(get(&Access::GetDouble, &Access::GetRepeatedDouble));
      case Field::CPPTYPE_ENUM: {
        const int number = get(&Access::GetEnumValue, &Access::GetRepeatedEnumValue);
        const auto* const known = field.enum_type()->FindValueByNumber(number);
        return known ? PrintString(known->name()) : PrintNumber(number);
      }
      case Field::CPPTYPE_STRING: {
        const std::string& bytes =
            get(&Access::GetStringReference, &Access::GetRepeatedStringReference, &scratch);
        return field.type() == Field::TYPE_BYTES ? PrintString(ToBase64(bytes))
                                                 : PrintString(bytes);
      }
      case Field::CPPTYPE_MESSAGE:
        return Print(index == kOnly ? access.GetMessage(message, &field)
                                    : access.GetRepeatedMessage(message, &field, index));
    }
  }

  void PrintNumber(auto number) {
    if (std::isnan(number)) return PrintString("NaN");
    if (std::isinf(number)) return PrintString(number > 0 ? "Infinity" : "-Infinity");
    std::array<char, 32> digits{};
    char* const first = digits.data();
    // An exponent would make a reader take a count of bytes for a fraction.
    const bool is_whole = std::trunc(number) == number && std::fabs(number) < 1e15;
    char* const end = is_whole ? std::to_chars(first, first + 32, static_cast<int64_t>(number)).ptr
                               : std::to_chars(first, first + 32, number).ptr;
    json_.append(first, end);
  }

  void PrintString(const std::string& text) {
    const auto is_tame = [](unsigned char c) { return c <= '~' && c != '<' && c != '>'; };
    const auto is_plain = [&](char c) { return is_tame(c) && c >= ' ' && c != '"' && c != '\\'; };
    if (std::ranges::all_of(text, is_plain)) {
      (json_ += '"').append(text) += '"';
    } else if (std::ranges::all_of(text, is_tame)) {
      json_ += JsonQuote(text);
    } else {  // It also escapes what would mean something in a page or a terminal.
      pb::StringValue wrapped;
      wrapped.set_value(text);
      LeaveToProtobuf(wrapped);
    }
  }

  void PrintTime(const pb::Timestamp& time) {
    constexpr int64_t kEndOfYear9999 = 253'402'300'800;
    const time_t seconds = time.seconds();
    const int nanos = time.nanos();
    const bool is_usual = seconds >= 0 && seconds < kEndOfYear9999 && nanos > 0 &&
                          nanos < 1'000'000'000 && nanos % 1000 == 0 && nanos % 1'000'000 != 0;
    if (!is_usual) return LeaveToProtobuf(time);
    tm day{};
    gmtime_r(&seconds, &day);
    json_ += Format(R"("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z")", day.tm_year + 1900,
                    day.tm_mon + 1, day.tm_mday, day.tm_hour, day.tm_min, day.tm_sec, nanos / 1000);
  }

  void LeaveToProtobuf(const Message& message) {
    std::string json;
    if (const auto status = pb::util::MessageToJsonString(message, &json); !status.ok()) {
      Fail(Code::kInternal, "cannot write a {} as JSON: {}", message.GetTypeName(),
           status.ToString());
    }
    json_ += json;
  }

  void Close(char bracket) {
    if (json_.back() == ',') json_.pop_back();
    json_ += bracket;
  }

  std::string& json_;
};

}  // namespace

std::string ToJson(const Message& message) {
  std::string json;
  Printer(json).Print(message);
  return json;
}

}  // namespace bulkhead
