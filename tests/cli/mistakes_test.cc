#include "cli/mistakes.h"

#include "base/text/text.h"
#include "tests/cli/real_commands.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

std::string MistakeIn(std::string_view line) {
  const auto words = Split(line, ' ');
  return FindMistake(RealCommands(), std::vector<std::string>(words.begin(), words.end()))
      .value_or("none");
}

TEST(FindMistake, SuggestsTheCommandThatWasMeant) {
  for (const auto& [typed, meant] : {std::pair{"rnu", "run"},
                                     {"sandboxes", "sandbox"},
                                     {"sandbox lst", "sandbox list"},
                                     {"sandbox rm a", "sandbox delete"},
                                     {"template delete a", "template rm"},
                                     {"shell", "sandbox shell"},
                                     {"hello.py", "run FILE"},
                                     {"version", "--version"}}) {
    EXPECT_THAT(MistakeIn(typed), HasSubstr(Format("did you mean `bulkhead {}`?", meant)));
  }
  EXPECT_EQ(MistakeIn("sandbox frobnicate"), "there is no command sandbox frobnicate");
  EXPECT_EQ(MistakeIn("\x1b[2J"), R"(there is no command "\u001b[2J")");
}

TEST(FindMistake, SuggestsTheOptionThatWasMeant) {
  EXPECT_THAT(MistakeIn("run --tiemout=3"), HasSubstr("--tiemout; did you mean --timeout?"));
  EXPECT_THAT(MistakeIn("run --language bash"), HasSubstr("did you mean --lang?"));
  EXPECT_THAT(MistakeIn("jobs -json"), HasSubstr("did you mean --json?"));
  EXPECT_THAT(MistakeIn("sandbox exec a ls -l"), HasSubstr("put -- before the program"));
  EXPECT_EQ(MistakeIn("--json jobs"), "put --json after `bulkhead jobs`");
  EXPECT_EQ(MistakeIn("jobs --colour"), "`bulkhead jobs` has no option --colour");
}

TEST(FindMistake, NamesWhatIsMissingSurplusOrOfTheWrongKind) {
  EXPECT_EQ(MistakeIn("sandbox rollback a"), "SNAPSHOT is missing");
  EXPECT_THAT(MistakeIn("sandbox ls"), HasSubstr("`bulkhead sandbox list` shows"));
  EXPECT_EQ(MistakeIn("jobs -n"), "--limit needs its N");
  EXPECT_EQ(MistakeIn("cancel a b"), "\"b\" is one argument too many");
  EXPECT_THAT(MistakeIn("jobs -n -1"), HasSubstr("--limit takes a whole number"));
  EXPECT_EQ(MistakeIn("run --timeout 5s"), "--timeout takes a number of seconds, not \"5s\"");
  EXPECT_EQ(MistakeIn("jobs --state a --state b"), "--state may be given only once");
}

}  // namespace
}  // namespace bulkhead
