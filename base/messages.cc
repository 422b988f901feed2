#include "base/messages.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/json_util.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace bulkhead {
namespace {

namespace pb = google::protobuf;

// Checks JSON against a message's shape before Protobuf reads it. Protobuf's own parser takes what
// is not JSON, takes a single value for a list, and words its errors for programmers.
class ShapeChecker final : public nlohmann::json_sax<nlohmann::json> {
 public:
  ShapeChecker(const pb::Descriptor& root, UnknownFields unknown)
      : root_(root), unknown_(unknown) {}

  bool null() override { return Scalar(Kind::kNull); }
  bool boolean(bool) override { return Scalar(Kind::kBoolean); }
  bool number_integer(number_integer_t) override { return Scalar(Kind::kNumber); }
  bool number_unsigned(number_unsigned_t) override { return Scalar(Kind::kNumber); }
  bool number_float(number_float_t, const string_t&) override { return Scalar(Kind::kNumber); }
  bool string(string_t&) override { return Scalar(Kind::kString); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return Enter(Kind::kObject); }
  bool start_array(size_t) override { return Enter(Kind::kList); }
  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }

  bool key(string_t& name) override {
    Level& level = levels_.back();
    if (!level.keys.insert(name).second) Note(Format("{} appears twice", Quote(name)));
    if (!level.message) return true;
    std::vector<std::string> known;
    for (int i = 0; i < level.message->field_count(); ++i) {
      level.field = level.message->field(i);
      if (level.field->json_name() == name || level.field->name() == name) return true;
      known.push_back(level.field->json_name());
    }
    level.field = nullptr;
    if (unknown_ == UnknownFields::kRefuse) {
      Note(Format("unknown field {}; known here: {}", Quote(name), Join(known, ", ")));
    }
    return true;
  }

  bool parse_error(size_t, const std::string&, const nlohmann::json::exception& error) override {
    const std::string_view detail = Trim(Cut(error.what(), ']').second);
    Fail(Code::kInvalidArgument, "malformed JSON: {}",
         detail.substr(0, detail.find("; last read")));
  }

  const std::string& problem() const { return problem_; }

 private:
  enum class Kind { kNull, kBoolean, kNumber, kString, kObject, kList };
  struct Level {
    const pb::Descriptor* message = nullptr;     // Set within a message's object.
    const pb::FieldDescriptor* field = nullptr;  // Whose value comes next, if that is known.
    std::set<std::string> keys;
  };

  static bool IsObject(const pb::FieldDescriptor& field) {
    return field.message_type() && field.message_type()->file()->package() != "google.protobuf";
  }

  static bool IsAnyJson(const pb::FieldDescriptor& field) {
    return field.message_type() &&
           field.message_type()->file()->name() == "google/protobuf/struct.proto";
  }

  // The first problem is reported, unless the text turns out to be malformed or too deep.
  void Note(const std::string& problem) {
    if (problem_.empty()) problem_ = problem;
  }

  // Checks the next value, and says what is inside it.
  Level Check(Kind kind) {
    if (levels_.empty()) {
      if (kind == Kind::kObject) return {.message = &root_};
      Note("expected a JSON object");
      return {};
    }
    const pb::FieldDescriptor* field = levels_.back().field;
    const bool whole_field = levels_.back().message != nullptr;
    if (!field || (kind == Kind::kNull && whole_field)) return {};
    const auto expect = [&](bool fits, std::string_view what) {
      const std::string name = Quote(field->json_name());
      if (!fits) Note(Format("{}{} must be {}", whole_field ? "" : "each of ", name, what));
      return fits;
    };
    if (whole_field && field->is_map()) {
      return {.field = expect(kind == Kind::kObject, "an object") ? field : nullptr};
    }
    if (whole_field && field->is_repeated()) {
      return {.field = expect(kind == Kind::kList, "a list") ? field : nullptr};
    }
    const pb::FieldDescriptor& value =
        field->is_map() ? *field->message_type()->map_value() : *field;
    if (IsAnyJson(value)) return {};
    if (IsObject(value)) {
      if (expect(kind == Kind::kObject, "an object")) return {.message = value.message_type()};
    } else if (value.cpp_type() == pb::FieldDescriptor::CPPTYPE_BOOL) {
      expect(kind == Kind::kBoolean, "true or false");
    } else if (value.cpp_type() == pb::FieldDescriptor::CPPTYPE_STRING || value.message_type()) {
      expect(kind == Kind::kString, "a string");
    } else {
      expect(kind == Kind::kNumber || kind == Kind::kString,
             value.enum_type() ? "a name" : "a number");
    }
    return {};
  }

  bool Scalar(Kind kind) {
    Check(kind);
    return true;
  }

  bool Enter(Kind kind) {
    constexpr size_t kMaxDepth = 64;
    if (levels_.size() == kMaxDepth) {
      Fail(Code::kInvalidArgument, "the JSON is nested more than {} levels deep", kMaxDepth);
    }
    levels_.push_back(Check(kind));
    return true;
  }

  bool Leave() {
    levels_.pop_back();
    return true;
  }

  const pb::Descriptor& root_;
  UnknownFields unknown_;
  std::vector<Level> levels_;
  std::string problem_;
};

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

std::string ToJson(const Message& message) {
  pb::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  std::string json;
  if (const auto status = pb::util::MessageToJsonString(message, &json, options); !status.ok()) {
    Fail(Code::kInternal, "cannot write a {} as JSON: {}", message.GetTypeName(),
         status.ToString());
  }
  return json;
}

void ParseJson(std::string_view json, Message& message, UnknownFields unknown) {
  if (json.starts_with("\xEF\xBB\xBF")) json.remove_prefix(3);
  ShapeChecker checker(*message.GetDescriptor(), unknown);
  nlohmann::json::sax_parse(json, &checker);
  if (!checker.problem().empty()) throw Error(Code::kInvalidArgument, checker.problem());

  pb::util::JsonParseOptions options;
  options.ignore_unknown_fields = unknown == UnknownFields::kKeep;
  const auto status = pb::util::JsonStringToMessage({json.data(), json.size()}, &message, options);
  if (!status.ok()) {
    Fail(Code::kInvalidArgument, "invalid value: {}", Quote(Trim(status.message().ToString())));
  }
}

void ParseBinary(std::string_view bytes, Message& message, UnknownFields unknown) {
  const pb::LogSilencer quiet;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    Fail(Code::kInvalidArgument, "malformed Protobuf: not a {}", message.GetDescriptor()->name());
  }
  if (unknown == UnknownFields::kRefuse) RefuseUnknownFields(message);
}

std::string ToCanonicalBinary(const Message& message) {
  std::string bytes;
  {
    pb::io::StringOutputStream sink(&bytes);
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
