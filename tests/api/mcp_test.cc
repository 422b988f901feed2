#include "api/mcp/protocol.h"
#include "api/mcp/transcript.h"
#include "base/messages.h"
#include "base/text/base64.h"
#include "base/text/utf8.h"
#include "tests/support/async.h"

namespace bulkhead::mcp {
namespace {

Request One(std::string_view text) { return RequestBatch::Parse(text).requests.at(0); }

Request Stateless(std::string_view method, std::string_view version = "2026-07-28") {
  return One(Format(
      R"({{"jsonrpc":"2.0","id":1,"method":"{}","params":{{"name":"run_code","_meta":{{
          "io.modelcontextprotocol/protocolVersion":"{}",
          "io.modelcontextprotocol/clientCapabilities":{{}}}}}}}})",
      method, version));
}

// "STATUS CODE", or "served".
std::string VerdictOn(const Request& request, const Headers& headers) {
  const auto refusal = request.Check(headers);
  return refusal ? Format("{} {}", refusal->status, refusal->code) : "served";
}

std::string VerdictOn(const Request& request) {
  return VerdictOn(request, request.MirrorHeaders());
}

TEST(McpRequest, IsRefusedUnlessItIsOneWellFormedMessage) {
  EXPECT_EQ(VerdictOn(One("{")), "400 -32700");
  EXPECT_EQ(VerdictOn(One("\"\xff\"")), "400 -32700");
  for (const std::string& text : std::vector<std::string>{
           "7", "[]", R"({"id":1,"method":"ping"})",
           R"({"jsonrpc":"2.0","id":null,"method":"ping"})",
           R"({"jsonrpc":"2.0","id":1,"method":5})", std::string(100'000, '[')}) {
    EXPECT_EQ(VerdictOn(One(text)), "400 -32600") << text.substr(0, 60);
  }
  EXPECT_EQ(VerdictOn(One(R"({"jsonrpc":"2.0","method":"anything","params":3})")), "served");
}

TEST(McpError, HasNoIdRatherThanANullOne) {
  for (const char* text : {"{", "7", R"({"jsonrpc":"2.0","id":null,"method":"ping"})"}) {
    const Request request = One(text);
    EXPECT_THAT(Answer(request, *request.flaw), Not(HasSubstr(R"("id")"))) << text;
  }
  const Request named = One(R"({"id":7})");
  EXPECT_THAT(Answer(named, *named.flaw), HasSubstr(R"("id":7)"));
}

TEST(McpResponse, IsTakenAndNotAnswered) {
  const Request response = One(R"({"jsonrpc":"2.0","id":1,"result":{}})");
  EXPECT_EQ(VerdictOn(response), "served");
  EXPECT_EQ(response.id, "");
}

TEST(McpBatch, IsOnlyOfTheRevisionThatHasThem) {
  const RequestBatch batch = RequestBatch::Parse(R"([{"jsonrpc":"2.0","id":1,"method":"ping"}, 7,
                                         {"jsonrpc":"2.0","id":2,"method":"initialize"}])");
  EXPECT_FALSE(batch.Check(""));
  EXPECT_FALSE(batch.Check("2025-03-26"));
  for (const char* version : {"2024-11-05", "2025-06-18", "2025-11-25", "2026-07-28"})
    EXPECT_TRUE(batch.Check(version)) << version;
  std::vector<std::string> verdicts;
  verdicts.reserve(batch.requests.size());
  for (const Request& request : batch.requests) verdicts.push_back(VerdictOn(request));
  EXPECT_THAT(verdicts, ElementsAre("served", "400 -32600", "400 -32600"));
  EXPECT_TRUE((RequestBatch{.requests = {Stateless("tools/list")}, .is_batch = true}.Check("")));
}

TEST(McpRequest, ThatStatesItsVersionMustMatchItsHeaders) {
  const Request call = Stateless("tools/call");
  EXPECT_EQ(VerdictOn(call), "served");
  EXPECT_EQ(VerdictOn(call, {}), "400 -32020");
  Headers headers = call.MirrorHeaders();
  headers.fields.back().second = "read_file";
  EXPECT_EQ(VerdictOn(call, headers), "400 -32020");
  headers.fields.back().second = Format("=?base64?{}?=", ToBase64("run_code"));
  EXPECT_EQ(VerdictOn(call, headers), "served");
}

TEST(McpRequest, LearnsWhichVersionsAndMethodsThereAre) {
  const Request early = Stateless("tools/list", "1900-01-01");
  EXPECT_EQ(VerdictOn(early), "400 -32022");
  EXPECT_THAT(Answer(early, *early.Check(early.MirrorHeaders())), HasSubstr(R"(["2026-07-28",)"));
  EXPECT_EQ(VerdictOn(Stateless("prompts/list")), "404 -32601");
  EXPECT_EQ(VerdictOn(One(R"({"jsonrpc":"2.0","id":1,"method":"prompts/list"})")), "200 -32601");
}

TEST(McpHandshake, AgreesOnTheClientsVersionOrElseOffersTheLatest) {
  const auto answer_to = [](std::string_view version) {
    return Answer(
        One(Format(
            R"({{"jsonrpc":"2.0","id":1,"method":"initialize","params":{{"protocolVersion":"{}"}}}})",
            version)),
        "");
  };
  EXPECT_THAT(answer_to("2024-11-05"), HasSubstr(R"("protocolVersion":"2024-11-05")"));
  EXPECT_THAT(answer_to("2031-01-01"), HasSubstr(R"("protocolVersion":"2025-11-25")"));
}

TEST(McpExcerpt, CutsBetweenLinesAndCountsWhatItLeftOut) {
  Excerpt excerpt(20);
  excerpt.Append("one\ntwo\nthree\n");
  EXPECT_EQ(excerpt.Text(), "one\ntwo\nthree\n");
  excerpt.Append("four\nfive\nsix\nseven\n");
  EXPECT_EQ(excerpt.Text(), "one\ntwo\n[... 20 bytes left out ...]\nseven\n");
}

TEST(McpExcerpt, NeverCutsACharacter) {
  for (size_t limit = 2; limit < 30; ++limit) {
    Excerpt excerpt(limit);
    for (int i = 0; i < 20; ++i) excerpt.Append("😀");
    EXPECT_TRUE(IsUtf8(excerpt.Text())) << limit;
  }
}

ToolResult ResultOf(const std::vector<std::string>& events) {
  Transcript transcript;
  for (const std::string& event : events) transcript.Add(FromJson<CellEvent>(event));
  return transcript.Result();
}

TEST(McpTranscript, KeepsTheOrderAndDropsColours) {
  const ToolResult result =
      ResultOf({R"({"stdout":"\u001b[1;31ma\u001b[0m"})", R"({"stderr":"b\n"})",
                R"({"display":{"main":true,"formats":{"text/plain":"3"}}})"});
  EXPECT_EQ(result.content.at(0).text, "a\n[stderr]\nb\n[result]\n3\n");
  EXPECT_FALSE(result.is_error);
  EXPECT_EQ(ResultOf({}).content.at(0).text, "(no output)");
}

TEST(McpTranscript, PassesOnOnlyAFewImagesAndOnlyRealOnes) {
  const auto image = [](std::string_view bytes) {
    return Format(R"({{"display":{{"formats":{{"image/png":"{}"}}}}}})", ToBase64(bytes));
  };
  EXPECT_EQ(ResultOf({image("<script>")}).content.at(0).image_type, "");
  const ToolResult many = ResultOf(std::vector(20, image("\x89PNG\r\n")));
  EXPECT_EQ(many.content.size(), 1 + 8);
  EXPECT_THAT(many.content[0].text, HasSubstr("left out"));
}

}  // namespace
}  // namespace bulkhead::mcp
