// Every language, with a program that does as its input says.
#include "tests/grading/shared_stack.h"

namespace bulkhead {
namespace {

const Path kPrograms = Path(BULKHEAD_SOURCE_DIR) / "tests/grading/programs";

class Toolchain : public StackTest, public testing::WithParamInterface<const char*> {
 protected:
  Toolchain() : StackTest({.arguments = {"--pool", "0"}}) {}

  static std::string InputFor(const std::string& mode) {
    const bool is_sql = Path(GetParam()).extension() == ".sql";
    return is_sql ? Format("create table input as select '{}' as mode;", mode) : mode + '\n';
  }
};

TEST_P(Toolchain, GivesEveryVerdict) {
  const ProcessOutput plain = Loop::Run(
      Capture(stack_.CliCommand({"run", kPrograms / GetParam(), "--compile-timeout", "300"}),
              InputFor("hi")));
  ASSERT_EQ(plain.out, "hi\n") << plain.err;

  JobSpec spec = Program("", ReadFile(kPrograms / GetParam()));
  spec.set_filename(GetParam());
  spec.set_compile_timeout_ms(300'000);
  for (const char* mode : {"right", "wrong", "crash"}) AddCase(spec, InputFor(mode), "right");
  AddCase(spec, InputFor("loop"), "loop").set_timeout_ms(3000);
  AddCase(spec, InputFor("hog"), "hog");
  AddCase(spec, InputFor("right"), "right");
  const Result result = stack_.Run(spec);
  EXPECT_THAT(VerdictsOf(result), ElementsAre("ACCEPTED", "WRONG_ANSWER", "RUNTIME_ERROR",
                                              "TIME_LIMIT", "MEMORY_LIMIT", "ACCEPTED"))
      << ToJson(result);
  if (!result.has_compile()) return;

  spec.mutable_code()->append("}}");
  const Result broken = stack_.Run(spec);
  EXPECT_THAT(VerdictsOf(broken), AllOf(testing::SizeIs(6), testing::Each("COMPILE_ERROR")));
  EXPECT_NE(broken.compile().exit_code(), 0);
  EXPECT_THAT(broken.compile().stderr(), HasSubstr(GetParam()));
}

INSTANTIATE_TEST_SUITE_P(Each, Toolchain,
                         testing::Values("main.py", "main.sh", "main.js", "main.ts", "main.c",
                                         "main.cpp", "main.go", "main.rs", "Solution.java",
                                         "main.rb", "main.php", "main.R", "main.sql"),
                         [](const auto& file) {
                           return Path(file.param).extension().native().substr(1);
                         });

}  // namespace
}  // namespace bulkhead
