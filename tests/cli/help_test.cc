#include "cli/help.h"

#include <set>

#include "base/text/text.h"
#include "cli/command_node.h"
#include "cli/mistakes.h"
#include "tests/cli/real_commands.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

void ForEachCommand(const CommandNode& command,
                    const std::function<void(const CommandNode&)>& check) {
  SCOPED_TRACE(command.path());
  check(command);
  for (const CommandNode* below : command.commands()) ForEachCommand(*below, check);
}

TEST(HelpText, NamesEveryOptionAndCommandAndFitsATerminal) {
  ForEachCommand(RealCommands(), [](const CommandNode& command) {
    const std::string text = HelpText(command, 80);
    for (const CLI::Option* option : command.get_options()) {
      EXPECT_THAT(
          text, AllOf(HasSubstr(Join(NamesOf(*option), ", ")), HasSubstr(option->get_type_name())));
    }
    for (const CommandNode* below : command.commands())
      EXPECT_NE(text.find("\n  " + below->get_name() + ' ') == std::string::npos, !below->hidden());
    std::set<std::string_view> headings;
    for (const std::string_view line : Split(text, '\n')) {
      EXPECT_TRUE(line.size() <= 80 || line.starts_with("  bulkhead ")) << line;
      if (line.ends_with(':') && line[0] != ' ') EXPECT_TRUE(headings.insert(line).second) << text;
    }
  });
}

TEST(HelpText, EveryExampleIsAValidCommandLine) {
  ForEachCommand(RealCommands(), [](const CommandNode& command) {
    const std::string whole = command.path();
    const auto path = Split(whole, ' ');
    for (std::vector<std::string> words : command.examples) {
      words.insert(words.begin(), path.begin() + 1, path.end());
      EXPECT_EQ(FindMistake(RealCommands(), words), std::nullopt);
    }
  });
}

TEST(UsageLine, ShowsWhichArgumentsAreOptional) {
  const CommandNode& sandbox = *RealCommands().FindCommand("sandbox");
  EXPECT_EQ(UsageLine(sandbox), "bulkhead sandbox COMMAND");
  EXPECT_EQ(UsageLine(*sandbox.FindCommand("ls")), "bulkhead sandbox ls [OPTIONS] SANDBOX [PATH]");
  EXPECT_EQ(UsageLine(*sandbox.FindCommand("cp")), "bulkhead sandbox cp [OPTIONS] FROM TO");
  EXPECT_EQ(UsageLine(*RealCommands().FindCommand("key")->FindCommand("revoke")),
            "bulkhead key revoke KEY");
}

}  // namespace
}  // namespace bulkhead
