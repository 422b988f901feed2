#include "cli/help.h"

#include <algorithm>
#include <utility>

#include "base/text/format.h"
#include "base/text/text.h"
#include "cli/terminal/terminal.h"

namespace bulkhead {
namespace {

struct HelpRow {
  std::string heading;
  std::string term;
  std::string meaning;
};

HelpRow RowFor(const Parameter& parameter) {
  if (parameter.options.empty()) return {"Arguments", parameter.placeholder, parameter.help};
  const bool has_letter = !parameter.options[0].starts_with("--");
  return {parameter.heading.empty() ? "Options" : parameter.heading,
          Format("{}{}{}{}", has_letter ? "" : "    ", Join(parameter.options, ", "),
                 parameter.placeholder.empty() ? "" : " ", parameter.placeholder),
          parameter.help + (parameter.repeats ? ". May be repeated" : "")};
}

// Commands, arguments, and then options, each under its heading.
std::vector<HelpRow> RowsFor(const Syntax& command) {
  std::vector<HelpRow> rows;
  for (const Syntax& below : command.commands) {
    if (!below.hidden())
      rows.push_back(
          {below.heading.empty() ? "Commands" : below.heading, below.name, below.summary});
  }
  const auto rank = [](const Parameter& parameter) {
    return parameter.options.empty() ? 0 : parameter.heading.empty() ? 1 : 2;
  };
  for (const int place : {0, 1, 2}) {
    for (const Parameter& parameter : command.parameters) {
      if (rank(parameter) == place) rows.push_back(RowFor(parameter));
    }
  }
  return rows;
}

}  // namespace

std::string UsageLine(const Syntax& command) {
  if (!command.commands.empty()) return command.path + " COMMAND";
  std::string line = command.path;
  const auto is_own_option = [](const Parameter& parameter) {
    return !parameter.options.empty() && parameter.options.back() != "--help";
  };
  if (std::ranges::any_of(command.parameters, is_own_option)) line += " [OPTIONS]";
  for (const Parameter& parameter : command.parameters) {
    if (!parameter.positional) continue;
    line += parameter.required ? " " + parameter.placeholder : " [" + parameter.placeholder + "]";
  }
  return line;
}

std::string HelpText(const Syntax& command, size_t width) {
  std::string text =
      Format("{}.\n\nUsage: {}\n", Wrapped(command.summary, 0, width - 1), UsageLine(command));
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
    text += "  " + command.path;
    for (const std::string& word : example) text += " " + ShellQuote(word);
    text += '\n';
  }
  if (!command.note.empty()) text += Format("\n{}\n", Wrapped(command.note, 0, width));
  return text;
}

}  // namespace bulkhead
