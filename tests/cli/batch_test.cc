#include "cli/commands/batch.h"

#include "tests/support/async.h"

namespace bulkhead {
namespace {

TEST(BatchFile, NumbersLinesAsAnEditorDoes) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    const auto file =
        BatchFile::Parse(Format("\uFEFF{0}{1} \t{1}{1}{0}", R"({"command":["ls"]})", end), "f");
    ASSERT_EQ(file.lines.size(), 2);
    EXPECT_EQ(file.lines[1].number, 4);
    EXPECT_EQ(file.WithLineNumbers("jobs[1]: no\njobs[2]: other", 0),
              "f, line 4: no\njobs[2]: other");
  }
}

TEST(BatchFile, NamesEveryLineThatIsNoSpec) {
  const char* file = R"({"command":["ls"],"id":"a"}
{"langauge":"c"}
{"command":["pwd"],"id":"a.b"}
{"command":)";
  EXPECT_THAT(
      ErrorOf([&] { BatchFile::Parse(file, "f"); }),
      AllOf(HasSubstr("f, line 2: unknown field"), HasSubstr("f, line 3: invalid job id"),
            HasSubstr("f, line 4: malformed JSON"), Not(HasSubstr("line 1")), HasSubstr("3 of 4")));
  EXPECT_THAT(ErrorOf([] { BatchFile::Parse("\n", "f"); }), HasSubstr("holds no jobs"));
}

}  // namespace
}  // namespace bulkhead
