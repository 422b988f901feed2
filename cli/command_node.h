// A command in CLI11's tree. Parsing, help, usage errors and completion all read that one tree, so
// none of them can fall behind the commands. CLI11 is slow to compile: keep this out of headers.
#pragma once

#include <CLI/App.hpp>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cli/value_hints.h"

namespace bulkhead {

// Its group is its heading in its parent's help, and empty if it is hidden. An option's group is
// its heading too, and its type name is its placeholder.
class CommandNode : public CLI::App {
 public:
  CommandNode(const std::string& name, const std::string& summary, CommandNode* parent = nullptr);
  ~CommandNode() override;

  CommandNode& AddCommand(const std::string& name, const std::string& summary);

  // "bulkhead sandbox ls".
  std::string path() const;
  bool hidden() const { return get_group().empty(); }
  bool has_commands() const { return !subcommands_.empty(); }
  std::vector<const CommandNode*> commands() const;

  const CommandNode* FindCommand(std::string_view word) const;
  // By a name with its dashes.
  const CLI::Option* FindOption(std::string_view name) const;
  // The one that takes the argument with this index, if any does.
  const CLI::Option* FindPositional(size_t index) const;

  std::map<const CLI::Option*, ValueHints> hints;  // For each that takes a value.
  std::vector<std::vector<std::string>> examples;  // The words after path().
};

// "-c", "--code". None if it is only positional.
std::vector<std::string> NamesOf(const CLI::Option& option);
inline bool IsFlag(const CLI::Option& option) { return option.get_expected_max() == 0; }
inline bool Repeats(const CLI::Option& option) { return option.get_expected_max() > 1; }

}  // namespace bulkhead
