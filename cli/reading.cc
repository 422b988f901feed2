#include "cli/reading.h"

#include <cctype>
#include <utility>

#include "base/text/text.h"

namespace bulkhead {
namespace {

// Not "-", "-5" or "--- a title".
bool LooksLikeOption(std::string_view word) {
  const size_t dashes = word.find_first_not_of('-');
  if (dashes != 1 && dashes != 2) return false;
  const auto first = static_cast<unsigned char>(word[dashes]);
  return first > '!' && (dashes == 2 || !std::isdigit(first));
}

}  // namespace

Reading::Reading(const CommandNode& root, std::span<const std::string> words) : command(&root) {
  for (size_t i = 0; i < words.size() && !unknown_command; ++i) {
    const std::string& word = words[i];
    if (word == "--" && !end_of_options) {
      end_of_options = i;
    } else if (awaiting_value) {
      values.push_back({std::exchange(awaiting_value, nullptr), i, 0});
    } else if (!end_of_options && LooksLikeOption(word)) {
      ReadOption(word, i);
    } else if (const CommandNode* const below = command->FindCommand(word)) {
      command = below;
    } else if (command->has_commands()) {
      unknown_command = word;
    } else if (const CLI::Option* const positional = command->FindPositional(positionals++)) {
      values.push_back({positional, i, 0});
    } else if (!surplus) {
      surplus = word;
    }
  }
}

void Reading::ReadOption(std::string_view word, size_t index) {
  // Returns whether it was a flag, after which "-rn5" goes on.
  const auto read = [&](const std::string& name, size_t end, size_t value_offset) {
    const CLI::Option* const option = command->FindOption(name);
    if (!option) {
      if (!unknown_option) unknown_option = Cut(word, '=').first;
      return false;
    }
    if (IsFlag(*option)) return true;
    if (end == word.size()) {
      awaiting_value = option;
    } else {
      values.push_back({option, index, value_offset});
    }
    return false;
  };
  if (word.starts_with("--")) {
    const std::string name(Cut(word, '=').first);
    read(name, name.size(), name.size() + 1);
    return;
  }
  for (size_t i = 1; i < word.size() && read({'-', word[i]}, i + 1, i + 1);) ++i;
}

}  // namespace bulkhead
