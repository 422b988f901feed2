#include "cli/commands/batch.h"

#include "tests/support/async.h"

namespace bulkhead {
namespace {

TEST(ParseBatch, NumbersLinesAsAnEditorDoes) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    const auto lines =
        ParseBatch(Format("\uFEFF{0}{1} \t{1}{1}{0}", R"({"command":["ls"]})", end), "f");
    ASSERT_EQ(lines.size(), 2);
    EXPECT_EQ(lines[1].number, 4);
  }
}

TEST(ParseBatch, NamesEveryBadLine) {
  const char* file = R"({"command":["ls"],"id":"a"}
{"language":"cobol"}
{"command":["pwd"],"id":"a"}
{"command":)";
  EXPECT_THAT(
      ErrorOf([&] { ParseBatch(file, "f"); }),
      AllOf(HasSubstr("f, line 2: unknown language"), HasSubstr("f, line 3: an earlier line"),
            HasSubstr("f, line 4: malformed JSON"), Not(HasSubstr("line 1")), HasSubstr("3 of 4")));
  EXPECT_THAT(ErrorOf([] { ParseBatch("\n", "f"); }), HasSubstr("holds no job"));
}

}  // namespace
}  // namespace bulkhead
