// What each word of a command line is. Unlike CLI11, this reads a line that is unfinished or wrong.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command_node.h"

namespace bulkhead {

struct Reading {
  struct Value {
    const CLI::Option* option;
    size_t word;
    size_t offset;  // Above 0 in "--name=value" and "-nvalue".
  };

  Reading(const CommandNode& root, std::span<const std::string> words);

  const CommandNode* command;
  std::vector<Value> values;
  size_t positionals = 0;
  std::optional<size_t> end_of_options;  // Where "--" is.
  const CLI::Option* awaiting_value = nullptr;
  // The first of each. Nothing is read after an unknown command.
  std::optional<std::string> unknown_command;
  std::optional<std::string> unknown_option;
  std::optional<std::string> surplus;

 private:
  void ReadOption(std::string_view word, size_t index);
};

}  // namespace bulkhead
