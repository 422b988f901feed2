// Says what is wrong with a command line, and what was probably meant.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace bulkhead {

class CommandNode;

std::optional<std::string> FindMistake(const CommandNode& root, std::span<const std::string> words);

}  // namespace bulkhead
