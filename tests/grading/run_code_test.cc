// SandboxFusion's route, as its clients call it.
#include "base/json/writer.h"
#include "base/text/base64.h"
#include "tests/grading/shared_stack.h"

namespace bulkhead {
namespace {

class RunCode : public SharedStackTest {
 protected:
  HttpClient::Reply Post(const std::string& body, const std::string& credentials) {
    RequestHead head{"POST", "/run_code"};
    if (!credentials.empty()) head.headers.Add("Authorization", "Basic " + ToBase64(credentials));
    HttpClient api(Url::Parse(stack_.variable("BULKHEAD_URL"), "http", 80).endpoint);
    return Await(api.Fetch(head, body));
  }

  // With every field that verl sends.
  JsonValue Run(const JsonValue& fields) {
    auto request = JsonValue::parse(R"({"compile_timeout": 60, "run_timeout": 60, "stdin": null,
        "memory_limit_MB": -1, "language": "python", "files": {}, "fetch_files": []})");
    request.update(fields);
    return JsonValue::parse(
        Post(request.dump(), "bulkhead:" + stack_.variable("BULKHEAD_API_KEY")).body);
  }
};

TEST_F(RunCode, TakesInputAndFilesAndGivesThemBack) {
  JsonValue reply = Run({{"code", "print(input()); open('b[1]', 'w').write(open('a').read())"},
                         {"stdin", "hi"},
                         {"files", {{"./a", ToBase64("text")}}},
                         {"fetch_files", {"b[1]", "absent"}}});
  EXPECT_EQ(reply["status"], "Success");
  EXPECT_EQ(reply["run_result"]["status"], "Finished");
  EXPECT_EQ(reply["run_result"]["stdout"], "hi\n");
  EXPECT_TRUE(reply["compile_result"].is_null());
  EXPECT_EQ(reply["files"], JsonValue({{"b[1]", ToBase64("text")}}));
}

TEST_F(RunCode, TakesALanguagesNameInAnyCase) {
  for (const char* language : {"nodejs", "NodeJS", "JavaScript"}) {
    JsonValue reply = Run({{"code", "console.log(6 * 7)"}, {"language", language}});
    EXPECT_EQ(reply["run_result"]["stdout"], "42\n") << language;
  }
}

TEST_F(RunCode, TellsFailuresApart) {
  JsonValue failed = Run({{"code", "exit(3)"}});
  EXPECT_EQ(failed["status"], "Failed");
  EXPECT_EQ(failed["run_result"]["return_code"], 3);
  JsonValue slow = Run({{"code", "while True: pass"}, {"run_timeout", 0.5}});
  EXPECT_EQ(slow["status"], "Failed");
  EXPECT_EQ(slow["run_result"]["status"], "TimeLimitExceeded");
  EXPECT_EQ(Run({{"code", "b'x' * (80 << 20)"}, {"memory_limit_MB", 50}})["status"], "Failed");
  JsonValue broken = Run({{"code", "if"}, {"language", "checked"}});
  EXPECT_EQ(broken["compile_result"]["return_code"], 2);
  EXPECT_TRUE(broken["run_result"].is_null());
}

TEST_F(RunCode, NeedsAKeyAsThePasswordOrTheUser) {
  const std::string body = R"({"code": "", "language": "python"})";
  EXPECT_THAT(Post(body, "").body, HasSubstr("put an API key in the URL"));
  EXPECT_EQ(Post(body, "bulkhead:wrong").head.status, 401);
  EXPECT_EQ(Post(body, stack_.variable("BULKHEAD_API_KEY") + ":").head.status, 200);
}

}  // namespace
}  // namespace bulkhead
