#include "cli/help.h"

#include <algorithm>
#include <utility>

#include "base/text/format.h"
#include "base/text/text.h"
#include "cli/command_node.h"
#include "cli/terminal/terminal.h"

namespace bulkhead {
namespace {

struct HelpRow {
  std::string heading;
  std::string term;
  std::string meaning;
};

HelpRow RowFor(const CLI::Option& option) {
  const std::string placeholder = IsFlag(option) ? "" : option.get_type_name();
  if (!option.nonpositional()) return {"Arguments", placeholder, option.get_description()};
  return {option.get_group(),
          Format("{}{}{}{}", option.get_snames().empty() ? "    " : "", Join(NamesOf(option), ", "),
                 placeholder.empty() ? "" : " ", placeholder),
          option.get_description() + (Repeats(option) ? ". May be repeated" : "")};
}

// Commands, arguments, and then options, each under its heading.
std::vector<HelpRow> RowsFor(const CommandNode& command) {
  std::vector<HelpRow> rows;
  for (const CommandNode* below : command.commands()) {
    if (!below->hidden())
      rows.push_back({below->get_group(), below->get_name(), below->get_description()});
  }
  const auto rank = [](const CLI::Option& option) {
    return !option.nonpositional() ? 0 : option.get_group() == "Options" ? 1 : 2;
  };
  for (const int place : {0, 1, 2}) {
    for (const CLI::Option* option : command.get_options()) {
      if (rank(*option) == place) rows.push_back(RowFor(*option));
    }
  }
  return rows;
}

}  // namespace

std::string UsageLine(const CommandNode& command) {
  if (command.has_commands()) return command.path() + " COMMAND";
  std::string line = command.path();
  const auto is_own_option = [&](const CLI::Option* option) {
    return option->nonpositional() && option != command.get_help_ptr();
  };
  if (std::ranges::any_of(command.get_options(), is_own_option)) line += " [OPTIONS]";
  for (const CLI::Option* option : command.get_options()) {
    if (!option->get_positional()) continue;
    const std::string placeholder = option->get_type_name();
    line += option->get_required() ? " " + placeholder : " [" + placeholder + "]";
  }
  return line;
}

std::string HelpText(const CommandNode& command, size_t width) {
  std::string text = Format("{}.\n\nUsage: {}\n", Wrapped(command.get_description(), 0, width - 1),
                            UsageLine(command));
  const std::vector<HelpRow> rows = RowsFor(command);
  size_t widest = 0;
  for (const HelpRow& row : rows) widest = std::max(widest, row.term.size());
  std::string heading;
  for (const HelpRow& row : rows) {
    if (std::exchange(heading, row.heading) != row.heading) text += Format("\n{}:\n", heading);
    text += Format("  {:<{}}  {}\n", row.term, widest, Wrapped(row.meaning, widest + 4, width));
  }
  if (!command.examples.empty()) text += "\nExamples:\n";
  for (const std::vector<std::string>& example : command.examples) {
    text += "  " + command.path();
    for (const std::string& word : example) text += " " + ShellQuote(word);
    text += '\n';
  }
  if (const std::string note = command.get_footer(); !note.empty())
    text += Format("\n{}\n", Wrapped(note, 0, width));
  return text;
}

}  // namespace bulkhead
