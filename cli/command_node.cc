#include "cli/command_node.h"

#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

namespace bulkhead {

CommandNode::CommandNode(const std::string& name, const std::string& summary, CommandNode* parent)
    : App(summary, name, parent) {
  set_help_flag("-h,--help", "Show this help");
  // CLI11 hands these down from the parent.
  footer("");
  require_subcommand(0, 0);
}

CommandNode::~CommandNode() = default;

CommandNode& CommandNode::AddCommand(const std::string& name, const std::string& summary) {
  const auto command = std::make_shared<CommandNode>(name, summary, this);
  require_subcommand(1);
  add_subcommand(command);
  return *command;
}

std::string CommandNode::path() const {
  return parent_ ? static_cast<const CommandNode*>(parent_)->path() + ' ' + name_ : name_;
}

std::vector<const CommandNode*> CommandNode::commands() const {
  std::vector<const CommandNode*> all;
  all.reserve(subcommands_.size());
  for (const CLI::App_p& each : subcommands_)
    all.push_back(static_cast<const CommandNode*>(each.get()));
  return all;
}

const CommandNode* CommandNode::FindCommand(std::string_view word) const {
  for (const CommandNode* command : commands()) {
    if (command->get_name() == word) return command;
  }
  return nullptr;
}

const CLI::Option* CommandNode::FindOption(std::string_view name) const {
  for (const CLI::Option* option : get_options()) {
    if (std::ranges::count(NamesOf(*option), name) > 0) return option;
  }
  return nullptr;
}

const CLI::Option* CommandNode::FindPositional(size_t index) const {
  for (const CLI::Option* option : get_options()) {
    if (option->get_positional() && (Repeats(*option) || index-- == 0)) return option;
  }
  return nullptr;
}

std::vector<std::string> NamesOf(const CLI::Option& option) {
  std::vector<std::string> names;
  names.reserve(option.get_snames().size() + option.get_lnames().size());
  for (const std::string& letter : option.get_snames()) names.push_back("-" + letter);
  for (const std::string& word : option.get_lnames()) names.push_back("--" + word);
  return names;
}

}  // namespace bulkhead
