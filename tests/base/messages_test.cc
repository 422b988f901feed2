#include "base/messages.h"

#include "schemas/job.pb.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

std::string SpecError(std::string_view json) {
  return ErrorOf([&] { FromJson<JobSpec>(json); });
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
           {std::string("{}\0x", 4), "before end of input"},
           {"[]", "expected a JSON object"},
           {R"({"command": "ls -l"})", R"("command" must be a list)"},
           {R"({"args": [1]})", R"(each of "args" must be a string)"},
           {R"({"args": [["a"]]})", R"(each of "args" must be a string)"},
           {R"({"env": {"A": 1}})", R"(each of "env" must be a string)"},
           {R"({"files": [{"name": "a"}]})", R"(unknown field "name"; known here: path, text)"},
           {R"({"code": "a", "code": "b"})", R"("code" appears twice)"},
           {R"({"timeoutMs": -1})", "invalid value"},
           {R"({"files": [{"base64": "!"}]})", "invalid value"},
           {R"({"files": [{"text": "", "base64": ""}]})", "invalid value"}}) {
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
