#include "base/messages.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>

#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/json/transcoder.h"
#include "base/text/utf8.h"
#include "schemas/e2b_control.pb.h"
#include "schemas/interpreter.pb.h"
#include "schemas/job.pb.h"
#include "schemas/sandbox.pb.h"
#include "tests/support/async.h"
#include "tests/support/property.h"

namespace bulkhead {
namespace {

std::string SpecError(std::string_view json) {
  return ErrorOf([&] { FromJson<JobSpec>(json); });
}

std::string Repeated(std::string_view text, size_t count) {
  std::string all;
  for (size_t i = 0; i < count; ++i) all += text;
  return all;
}

template <class T>
void ExpectReadAsByProtobuf(const std::string& json) {
  T expected;
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(json, &expected).ok()) << json;
  EXPECT_TRUE(google::protobuf::util::MessageDifferencer::Equals(FromJson<T>(json), expected))
      << json;
}

// From `bytes`, given `step` at a time.
nlohmann::json Transcoded(const Message& rest, std::string_view bytes, size_t step) {
  const ByteSource source = [&]() -> Task<std::string> {
    const std::string_view part = bytes.substr(0, step);
    bytes.remove_prefix(part.size());
    co_return std::string(part);
  };
  std::string json;
  const ByteSink sink = [&](std::string_view piece) -> Task<> {
    EXPECT_LT(piece.size(), kTranscoderMemory);
    json += piece;
    co_return;
  };
  Await(TranscodeToJson(rest, source, sink));
  return nlohmann::json::parse(json);
}

TEST(Json, IsReadAsProtobufReadsIt) {
  ExpectReadAsByProtobuf<JobSpec>(
      R"({"timeoutMs": 1e3, "maxAttempts": 2.0, "env": {"": "", "a": "b"},
    "stdinBase64": "-_8", "files": [{"base64": "+/8="}, {"text": "", "executable": false}, {}],
    "egress": {"allow": [{"ports": [80, "443"]}]}, "webhook": {}})");
  ExpectReadAsByProtobuf<Job>(R"({"state": "RUNNING", "submittedAt": "2026-01-02T03:04:05.5+01:00",
    "result": {"outcome": 3, "exitCode": -1, "stdoutBase64": "",
               "timings": {"runMs": 0.1, "queueMs": "Infinity", "totalMs": 1.7976931348623157e308}}})");
  ExpectReadAsByProtobuf<google::protobuf::Struct>(
      R"({"a": [1, "x", null, true, [], [[2]], {}, {"b": {"c": null}}], "d": null})");
  ExpectReadAsByProtobuf<e2b::NetworkOptions>(R"({"rules": {"a.test": [{"x": 1}], "b.test": []}})");
}

// Gives some of its fields values, whatever their types.
void FillAtRandom(Message& message, int depth = 0) {
  using Field = google::protobuf::FieldDescriptor;
  const auto text = [] {
    return ToValidUtf8(*rc::gen::arbitrary<std::string>()) +
           *rc::gen::element<std::string>("", "</b>", "\u2028é😀");
  };
  if (auto* const time = dynamic_cast<google::protobuf::Timestamp*>(&message)) {
    time->set_seconds(*rc::gen::inRange<int64_t>(-1000, 5'000'000'000));
    return time->set_nanos(*rc::gen::element(0, 1, 7000, 5'000'000, 999'999'000));
  }
  if (auto* const value = dynamic_cast<google::protobuf::Value*>(&message))
    return value->set_string_value(text());
  const auto& access = *message.GetReflection();
  for (int i = 0; i < message.GetDescriptor()->field_count() && depth < 4; ++i) {
    const Field* const field = message.GetDescriptor()->field(i);
    if (!message.GetDescriptor()->map_key() && *rc::gen::arbitrary<bool>()) continue;
    const auto put = [&](auto set, auto add, auto value) {
      (access.*(field->is_repeated() ? add : set))(&message, field, value);
    };
    using Access = google::protobuf::Reflection;
    const auto number = *rc::gen::arbitrary<int64_t>();
    if (field->message_type()) {
      FillAtRandom(*(field->is_repeated() ? access.AddMessage(&message, field)
                                          : access.MutableMessage(&message, field)),
                   field->is_map() ? depth - 1 : depth + 1);
    } else if (field->enum_type()) {
      put(&Access::SetEnumValue, &Access::AddEnumValue, *rc::gen::inRange(0, 12));
    } else if (field->cpp_type() == Field::CPPTYPE_STRING) {
      put(&Access::SetString, &Access::AddString, text());
    } else if (field->cpp_type() == Field::CPPTYPE_DOUBLE) {
      put(&Access::SetDouble, &Access::AddDouble,
          *rc::gen::element<double>(0.1, 1e6, 1e22, -HUGE_VAL, NAN,
                                    static_cast<double>(number) / 7));
    } else if (field->cpp_type() == Field::CPPTYPE_BOOL) {
      put(&Access::SetBool, &Access::AddBool, number > 0);
    } else if (field->cpp_type() == Field::CPPTYPE_INT32) {
      put(&Access::SetInt32, &Access::AddInt32, static_cast<int32_t>(number));
    } else if (field->cpp_type() == Field::CPPTYPE_UINT32) {
      put(&Access::SetUInt32, &Access::AddUInt32, static_cast<uint32_t>(number));
    } else if (field->cpp_type() == Field::CPPTYPE_INT64) {
      put(&Access::SetInt64, &Access::AddInt64, number);
    } else if (field->cpp_type() == Field::CPPTYPE_UINT64) {
      put(&Access::SetUInt64, &Access::AddUInt64, static_cast<uint64_t>(number));
    }
  }
}

TEST(Json, IsWrittenAsProtobufWritesIt) {
  std::vector<const google::protobuf::Descriptor*> types;
  for (const auto* some : {Job::descriptor(), e2b::NetworkOptions::descriptor(),
                           Sandbox::descriptor(), CellResult::descriptor()}) {
    for (int i = 0; i < some->file()->message_type_count(); ++i)
      types.push_back(some->file()->message_type(i));
  }
  google::protobuf::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  CheckProperty([&] {
    const std::unique_ptr<Message> message(google::protobuf::MessageFactory::generated_factory()
                                               ->GetPrototype(*rc::gen::elementOf(types))
                                               ->New());
    FillAtRandom(*message);
    std::string expected;
    RC_ASSERT(google::protobuf::util::MessageToJsonString(*message, &expected, options).ok());
    const std::string json = ToJson(*message);
    RC_ASSERT(
        nlohmann::json::diff(nlohmann::json::parse(json), nlohmann::json::parse(expected)).dump() ==
        "[]");
    RC_ASSERT(json.find('<') == json.npos);
  });
}

TEST(Json, SkipsWhatALaterReleaseAddedOnlyWhenAsked) {
  const std::string json = R"({"new": {"id": [1]}, "state": "NEW", "id": "a"})";
  EXPECT_EQ(FromJson<Job>(json, UnknownFields::kKeep).ShortDebugString(), R"(id: "a")");
  EXPECT_THAT(ErrorOf([] { FromJson<Job>(R"({"state": "NEW"})"); }), HasSubstr("invalid value"));
}

TEST(Input, IsRefusedAtItsFirstValueBeyondTheLimit) {
  // Neither is ever closed, so these were not read to their ends.
  EXPECT_THAT(SpecError(R"({"egress": {"allow": [)" + Repeated("{},", kMostValues)),
              HasSubstr("more than 120000 values"));
  EXPECT_THAT(ErrorOf([] {
                FromJson<JobSpec>(R"({"new": [)" + Repeated("0,", kMostValues),
                                  UnknownFields::kKeep);
              }),
              HasSubstr("more than 120000 values"));

  JobSpec nested;
  for (size_t i = 0; i < kMostValues; ++i) nested.mutable_egress()->add_allow();
  JobSpec packed;
  packed.mutable_egress()->add_allow()->mutable_ports()->Resize(kMostValues, 1);
  for (const std::string& bytes : {nested.SerializeAsString(), packed.SerializeAsString(),
                                   Repeated("\xf8\x07\x01", kMostValues + 1)}) {
    EXPECT_THAT(ErrorOf([&] { FromBinary<JobSpec>(bytes, UnknownFields::kRefuse); }),
                HasSubstr("more than 120000 values"));
  }
}

TEST(Input, MayBeTheLargestJob) {
  JobSpec spec;
  for (size_t i = 0; i < 1_MiB / 16; ++i) spec.add_args();
  for (int i = 0; i < 10'000; ++i) {
    File& file = *spec.add_files();
    file.set_path("a");
    file.set_text("b");
    file.set_executable(true);
  }
  EXPECT_EQ(FromJson<JobSpec>(ToJson(spec)).files_size(), 10'000);
  EXPECT_EQ(FromBinary<JobSpec>(spec.SerializeAsString(), UnknownFields::kRefuse).files_size(),
            10'000);
}

TEST(Transcoder, WritesWhatToJsonDoes) {
  // Each is longer than a piece one time in ten, and then cut within a character too.
  const auto bytes = [] {
    return Repeated(*rc::gen::arbitrary<std::string>() + "\U0001F980",
                    *rc::gen::weightedElement<size_t>({{3, 0}, {6, 1}, {1, 700}}));
  };
  CheckProperty([&] {
    const size_t step = *rc::gen::element(97, 1000, 65536);
    Result result;
    result.set_stdout(ToValidUtf8(bytes()));
    if (*rc::gen::arbitrary<bool>()) result.set_stderr_base64(bytes());
    for (int i = *rc::gen::inRange(0, 3); i > 0; --i) result.add_files()->set_base64(bytes());
    Result rest;
    rest.set_exit_code(-1);
    rest.mutable_timings()->set_run_ms(0.1);
    const nlohmann::json merged = Transcoded(rest, result.SerializeAsString(), step);
    result.MergeFrom(rest);
    RC_ASSERT(merged.dump() == nlohmann::json::parse(ToJson(result)).dump());

    CellResult cell;
    cell.set_count(7);
    auto& formats = *cell.add_displays()->mutable_formats();
    formats[""] = "";
    formats["a\"b"] = ToValidUtf8(bytes());
    RC_ASSERT(Transcoded(CellResult(), cell.SerializeAsString(), step).dump() ==
              nlohmann::json::parse(ToJson(cell)).dump());
  });
}

TEST(Transcoder, FailsOnAMessageThatIsCutShort) {
  Result result;
  result.set_stdout(std::string(100'000, 'x'));
  const std::string bytes = result.SerializeAsString().substr(0, 90'000);
  EXPECT_THAT(ErrorOf([&] { Transcoded(Result(), bytes, 1000); }), StartsWith("DATA_LOSS"));
}

TEST(Json, TakesBothSpellingsOfAFieldAndNull) {
  const auto spec = FromJson<JobSpec>(
      "\uFEFF"
      R"({"timeoutMs": 1, "max_attempts": "2", "args": null, "code": "\ud83e\udd80\u0000"})");
  EXPECT_EQ(spec.timeout_ms(), 1);
  EXPECT_EQ(spec.max_attempts(), 2);
  EXPECT_EQ(spec.code(), std::string("\U0001F980\0", 5));
}

TEST(Json, NamesWhatIsWrong) {
  for (const auto& [json, cause] : std::vector<std::pair<std::string, std::string>>{
           {"{'code': 1}", "malformed JSON"},
           {R"({"code": "a",})", "malformed JSON"},
           {R"({"code": "a"} x)", "malformed JSON"},
           {"{\"code\": \"\xff\"}", "malformed JSON"},
           {std::string("{}\0x", 4), "malformed JSON after 2 bytes"},
           {"[]", "expected a JSON object"},
           {R"({"command": "ls -l"})", R"("command" must be a list)"},
           {R"({"args": [1]})", R"(each of "args" must be a string)"},
           {R"({"args": [["a"]]})", R"(each of "args" must be a string)"},
           {R"({"env": {"A": 1}})", R"(each of "env" must be a string)"},
           {R"({"files": [{"name": "a"}]})", R"(unknown field "name"; known here: path, text)"},
           {R"({"code": "a", "code": "b"})", R"("code" appears twice)"},
           {R"({"env": {"A": "", "A": ""}})", R"("A" appears twice)"},
           {R"({"code": "\ud83e"})", "malformed JSON"},
           {R"({"args": [null]})", R"(each of "args" must be a string)"},
           {R"({"timeoutMs": 1.5})", R"(invalid value "1.5" for "timeoutMs")"},
           {R"({"timeoutMs": 4294967296})", "invalid value"},
           {R"({"timeoutMs": -1})", "invalid value"},
           {R"({"files": [{"base64": "!"}]})", "invalid value"},
           {R"({"files": [{"text": "", "base64": ""}]})", "but not both"}}) {
    EXPECT_THAT(SpecError(json), AllOf(StartsWith("INVALID_ARGUMENT"), HasSubstr(cause))) << json;
  }
}

TEST(Json, MayNest64LevelsAndNoMore) {
  const auto nested = [](int levels) {
    return R"({"x":)" + std::string(levels - 1, '[') + std::string(levels - 1, ']') + "}";
  };
  EXPECT_THAT(SpecError(nested(64)), HasSubstr("unknown field"));
  EXPECT_THAT(SpecError(nested(65)), HasSubstr("nested more than 64"));
}

TEST(Binary, RefusesUnknownFieldsAtAnyDepthOnlyWhenAsked) {
  const std::string bytes = "\x52\x03\xf8\x07\x01";  // files { 127: 1 }
  EXPECT_EQ(FromBinary<JobSpec>(bytes).files_size(), 1);
  EXPECT_THAT(ErrorOf([&] { FromBinary<JobSpec>(bytes, UnknownFields::kRefuse); }),
              HasSubstr("unknown field number 127 in a Protobuf File"));
}

}  // namespace
}  // namespace bulkhead
