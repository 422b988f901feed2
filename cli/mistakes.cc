#include "cli/mistakes.h"

#include <algorithm>
#include <cstdint>
#include <set>
#include <tuple>

#include "base/text/format.h"
#include "base/text/text.h"
#include "cli/reading.h"

namespace bulkhead {
namespace {

// Insertions, deletions, replacements, and swaps of neighbours.
size_t TypingErrors(std::string_view a, std::string_view b) {
  std::vector cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min(
          {cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a.size()][b.size()];
}

std::string_view WithoutDashes(std::string_view word) {
  return word.substr(std::min(word.find_first_not_of('-'), word.size()));
}

// A name that is a slip or two away, or that begins or is begun by what was typed.
std::optional<std::string> NearestName(std::string_view word,
                                       const std::vector<std::string>& names) {
  const std::string typed = ToLower(WithoutDashes(word));
  if (typed.size() < 2) return std::nullopt;
  std::optional<std::string> nearest;
  size_t least = 2 * std::max<size_t>(typed.size() / 3, 1) + 2;
  for (const std::string& name : names) {
    const std::string_view bare = WithoutDashes(name);
    size_t distance = 2 * TypingErrors(typed, bare);
    if (bare.starts_with(typed) || typed.starts_with(bare))
      distance = std::min<size_t>(distance, 3);
    if (distance < least) std::tie(least, nearest) = std::pair(distance, name);
  }
  return nearest;
}

std::vector<std::string> LongOptions(const CommandNode& command) {
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    if (option->nonpositional()) names.push_back(option->get_name());
  }
  return names;
}

// What follows the group's name in the command that was probably meant.
std::optional<std::string> MeantCommand(const CommandNode& group, const std::string& word) {
  // Other tools' words for the same thing are no near miss by their letters.
  static const std::vector<std::vector<std::string>> kSynonyms = {
      {"delete", "rm", "revoke", "remove", "destroy"},
      {"create", "build", "set", "new", "add"},
      {"list", "ls"},
      {"inspect", "show", "get", "info"},
      {"exec", "run"},
      {"up", "start", "serve"},
      {"pause", "stop"},
      {"cp", "copy"}};
  for (const auto& synonyms : kSynonyms) {
    if (std::ranges::count(synonyms, word) == 0) continue;
    for (const std::string& synonym : synonyms) {
      if (group.FindCommand(synonym)) return synonym;
    }
  }
  std::vector<std::string> names;
  for (const CommandNode* command : group.commands()) {
    if (command->FindCommand(word)) return Format("{} {}", command->get_name(), word);
    if (!command->hidden()) names.push_back(command->get_name());
  }
  for (const std::string& option : LongOptions(group)) names.push_back(option);
  if (group.FindCommand("run") && word.find_first_of("./") != word.npos) return "run FILE";
  return NearestName(word, names);
}

std::string AsTyped(const std::string& word) {
  return ShellQuote(word) == word ? word : Quote(word);
}

std::string DescribeUnknownCommand(const CommandNode& group, const std::string& word) {
  const std::string lead(Cut(group.path(), ' ').second);
  const std::optional<std::string> meant = MeantCommand(group, word);
  return Format("there is no command {}{}{}{}", lead, lead.empty() ? "" : " ", AsTyped(word),
                meant ? Format("; did you mean `{} {}`?", group.path(), *meant) : "");
}

std::string DescribeUnknownOption(const CommandNode& root, const Reading& reading) {
  const std::string& option = *reading.unknown_option;
  const CommandNode& command = *reading.command;
  if (command.FindOption(option)) return Format("put {} after `{}`", option, command.path());
  std::string text = Format("`{}` has no option {}", command.path(), AsTyped(option));
  if (root.FindOption(option)) return text;
  const auto meant = NearestName(option, LongOptions(command));
  if (meant) text += Format("; did you mean {}?", *meant);
  const CLI::Option* const next = command.FindPositional(reading.positionals);
  if (next && Repeats(*next) && next->get_type_name().find("ARG") != std::string::npos)
    text += Format("{} it is for the program, put -- before the program", meant ? " If" : "; if");
  return text;
}

std::optional<std::string> DescribeBadValue(const Reading& reading,
                                            std::span<const std::string> words) {
  std::set<const CLI::Option*> seen;
  for (const auto& [option, word, offset] : reading.values) {
    if (!option->nonpositional()) continue;
    const std::string name = option->get_name();
    const std::string value = words[word].substr(offset);
    if (!seen.insert(option).second && !Repeats(*option))
      return Format("{} may be given only once", name);
    const ValueHints::Type type = reading.command->hints.at(option).type;
    if (type == ValueHints::Type::kWholeNumber && !ParseNumber<uint32_t>(value))
      return Format("{} takes a whole number from 0 to {}, not {}", name, UINT32_MAX, Quote(value));
    if (type == ValueHints::Type::kNumber && !ParseNumber<double>(value))
      return Format("{} takes a number of {}, not {}", name, ToLower(option->get_type_name()),
                    Quote(value));
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> FindMistake(const CommandNode& root,
                                       std::span<const std::string> words) {
  const Reading reading(root, words);
  const CommandNode& command = *reading.command;
  if (reading.unknown_command) return DescribeUnknownCommand(command, *reading.unknown_command);
  if (reading.unknown_option) return DescribeUnknownOption(root, reading);
  if (const CLI::Option* const option = reading.awaiting_value)
    return Format("{} needs its {}", option->get_name(), option->get_type_name());
  if (reading.surplus) return Format("{} is one argument too many", Quote(*reading.surplus));
  if (const CLI::Option* const next = command.FindPositional(reading.positionals);
      next && next->get_required()) {
    const bool is_sandbox = command.hints.at(next).referent == Referent::kSandbox;
    return Format("{} is missing{}", next->get_type_name(),
                  is_sandbox ? "; `bulkhead sandbox list` shows their ids" : "");
  }
  return DescribeBadValue(reading, words);
}

}  // namespace bulkhead
