#include "base/http/server.h"
#include "base/json/splice.h"
#include "base/json/writer.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

TEST(WriteJson, TakesAnyBytesAndKeepsToOneLine) {
  const JsonValue value = {{"b\xff", "é\n\"\xe2\x82"}, {"a", 1}};
  EXPECT_EQ(WriteJson(value), "{\"b\uFFFD\":\"é\\n\\\"\uFFFD\",\"a\":1}");
  EXPECT_EQ(WriteJson(value, JsonCharset::kAscii), R"({"b\ufffd":"\u00e9\n\"\ufffd","a":1})");
}

TEST(SpliceJson, LeavesValuesAsTheyAreAndEscapesNames) {
  const std::string huge = "123456789012345678901234567890";
  EXPECT_EQ(SpliceJsonArray({SpliceJsonArray({}), SpliceJsonObject({}), huge}),
            "[[],{}," + huge + "]");
  EXPECT_EQ(SpliceJsonObject({{"\"é", "[1]"}, {"z", "null"}}), R"({"\"\u00e9":[1],"z":null})");
}

TEST(ErrorResponse, IsJsonWhateverBytesItsMessageHas) {
  EXPECT_EQ(HttpResponse::ForError({Code::kNotFound, "no \"\xff\""}).body,
            "{\"error\":{\"code\":\"NOT_FOUND\",\"message\":\"no \\\"\uFFFD\\\"\"}}\n");
}

}  // namespace
}  // namespace bulkhead
