#include "cli/help.h"

#include "base/text/text.h"
#include "cli/mistakes.h"
#include "tests/cli/real_commands.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

void ForEachCommand(const Syntax& command, const std::function<void(const Syntax&)>& check) {
  SCOPED_TRACE(command.path);
  check(command);
  for (const Syntax& below : command.commands) ForEachCommand(below, check);
}

TEST(HelpText, NamesEveryOptionAndCommandAndFitsATerminal) {
  ForEachCommand(RealCommands(), [](const Syntax& command) {
    const std::string text = HelpText(command, 80);
    for (const Parameter& parameter : command.parameters) {
      EXPECT_THAT(
          text, AllOf(HasSubstr(Join(parameter.options, ", ")), HasSubstr(parameter.placeholder)));
    }
    for (const Syntax& below : command.commands)
      EXPECT_NE(text.find("\n  " + below.name + ' ') == std::string::npos, !below.hidden());
    for (const std::string_view line : Split(text, '\n'))
      EXPECT_TRUE(line.size() <= 80 || line.starts_with("  bulkhead ")) << line;
  });
}

TEST(HelpText, EveryExampleIsAValidCommandLine) {
  ForEachCommand(RealCommands(), [](const Syntax& command) {
    const auto path = Split(command.path, ' ');
    for (std::vector<std::string> words : command.examples) {
      words.insert(words.begin(), path.begin() + 1, path.end());
      EXPECT_EQ(FindMistake(RealCommands(), words), std::nullopt);
    }
  });
}

TEST(UsageLine, ShowsWhichArgumentsAreOptional) {
  const Syntax& sandbox = *RealCommands().FindCommand("sandbox");
  EXPECT_EQ(UsageLine(sandbox), "bulkhead sandbox COMMAND");
  EXPECT_EQ(UsageLine(*sandbox.FindCommand("ls")), "bulkhead sandbox ls [OPTIONS] SANDBOX [PATH]");
  EXPECT_EQ(UsageLine(*sandbox.FindCommand("cp")), "bulkhead sandbox cp FROM TO");
}

}  // namespace
}  // namespace bulkhead
