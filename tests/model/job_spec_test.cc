#include "model/job_spec.h"

#include "base/messages.h"
#include "schemas/template.pb.h"
#include "tests/support/async.h"
#include "tests/support/property.h"

namespace bulkhead {
namespace {

CheckedSpec CheckJson(std::string_view json) { return CheckSpec(FromJson<JobSpec>(json), {}); }

TEST(CheckSpec, FillsInTheDefaults) {
  const JobSpec spec = CheckJson(R"({"command": ["ls"]})").spec;
  EXPECT_EQ(spec.template_(), "base");
  EXPECT_EQ(spec.timeout_ms(), 60'000);
  EXPECT_EQ(spec.max_output_bytes(), 4_MiB);
  EXPECT_GT(spec.max_attempts(), 1);
  EXPECT_EQ(CheckJson(R"({"command": ["ls"], "egress": {"allow": [{"host": "a.test"}]}})")
                .spec.max_attempts(),
            1);
}

TEST(CheckSpec, NamesWhatCannotBeRun) {
  for (const auto& [fields, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"("code": "1")", R"(needs "language")"},
           {R"("language": "bash", "command": ["ls"])", "but not both"},
           {R"("command": [""])", "is empty"},
           {R"("command": ["a\u0000b"])", "NUL"},
           {R"("command": ["ls"], "env": {"A=B": ""})", "invalid variable name"},
           {R"("command": [")" + std::string(128_KiB, 'x') + R"("])", "over 128 KiB"},
           {R"("command": ["ls"], "files": [{"path": "a/../../b"}])", "invalid file path"},
           {R"("command": ["ls"], "files": [{"text": "nameless"}])", "invalid file path"},
           {R"("command": ["ls"], "files": [{"path": "a"}, {"path": "./a"}])", "given twice"},
           {R"("language": "python", "files": [{"path": "main.py"}])", R"(where "code" goes)"},
           {R"("command": ["ls"], "snapshotId": "s", "template": "data")", "its own template"},
           {R"("filename": "main.cob")", "cannot tell the language"},
           {R"("filename": "a/main.c")", "without a folder"},
           {R"("command": ["ls"], "stdin": "a", "cases": [{}])", "its own input"},
           {R"("command": ["ls"], "compare": {"tolerance": -1})", "above 0"},
           {R"("command": ["ls"], "compare": {"mode": "EXACT", "tolerance": 1})", "goes with"},
           {R"("command": ["ls"], "timeoutMs": 50000000, "cases": [{}, {}])", "in all"},
           {R"("command": ["ls"], "memoryMib": 256, "memoryLimitMib": 256)", "takes a VM of 400"},
           {R"("command": ["ls"], "labels": {"": "a"})", "invalid label"},
           {R"("command": ["ls"], "collect": ["/etc/*"])", "invalid pattern"},
           {R"("command": ["ls"], "timeoutMs": 4000000000)", "over the limit of 86400000"},
           {R"("command": ["ls"], "maxOutputBytes": 4000000000)", "maxOutputBytes"}}) {
    EXPECT_THAT(ErrorOf([&] { CheckJson("{" + fields + "}"); }),
                AllOf(StartsWith("INVALID_ARGUMENT"), HasSubstr(cause)));
  }
}

TEST(CheckSpec, TheDigestIgnoresOrderButNotContent) {
  const std::string digest =
      CheckJson(R"({"command": ["ls"], "env": {"A": "1", "B": "2", "C": "3"}})").digest;
  EXPECT_EQ(digest,
            CheckJson(R"({"env": {"C": "3", "B": "2", "A": "1"}, "command": ["ls"]})").digest);
  EXPECT_NE(digest,
            CheckJson(R"({"command": ["ls"], "env": {"A": "1", "B": "2", "C": "4"}})").digest);
}

TEST(LooksLikeJson, NoBinarySpecDoes) {
  CheckProperty([](const std::string& text, uint32_t number) {
    for (int i = 0; i < JobSpec::descriptor()->field_count(); ++i) {
      const auto* field = JobSpec::descriptor()->field(i);
      JobSpec spec;
      if (field->is_repeated()) continue;
      if (field->type() == field->TYPE_UINT32)
        JobSpec::GetReflection()->SetUInt32(&spec, field, number);
      if (field->cpp_type() == field->CPPTYPE_STRING) {
        JobSpec::GetReflection()->SetString(&spec, field, std::string('{' - text.size() % 2, '{'));
      }
      RC_ASSERT(!LooksLikeJson(spec.SerializeAsString()));
    }
  });
}

TEST(CheckFilePlaces, KnowsTheWorkingFolderOfEachTemplate) {
  const auto check = [](const std::string& path, std::string_view settings) {
    JobSpec spec = CheckJson(R"({"language": "python", "files": [{"path": "a"}]})").spec;
    spec.add_files()->set_path(path);
    return ErrorOf([&] { CheckFilePlaces(spec, FromJson<TemplateSettings>(settings), {}); });
  };
  for (const char* path : {"/home/user/main.py", "/home//./user/main.py", "/home/user/a"}) {
    EXPECT_THAT(check(path, "{}"), HasSubstr(R"(given twice, or is where "code" goes)"));
    EXPECT_EQ(check(path, R"({"workdir": "/app"})"), "no error");
  }
  EXPECT_THAT(check("/app/main.py", R"({"workdir": "/app"})"), HasSubstr("given twice"));
  EXPECT_THAT(check("/main.py", R"({"workdir": "/"})"), HasSubstr("given twice"));
}

}  // namespace
}  // namespace bulkhead
