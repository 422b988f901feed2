// Says what is wrong with a command line, and what was probably meant.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "cli/syntax.h"

namespace bulkhead {

std::optional<std::string> FindMistake(const Syntax& root, std::span<const std::string> words);

}  // namespace bulkhead
