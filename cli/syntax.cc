#include "cli/syntax.h"

#include <algorithm>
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

const Syntax* Syntax::FindCommand(std::string_view word) const {
  const auto found = std::ranges::find(commands, word, &Syntax::name);
  return found == commands.end() ? nullptr : &*found;
}

const Parameter* Syntax::FindOption(std::string_view option) const {
  for (const Parameter& parameter : parameters) {
    if (std::ranges::count(parameter.options, option) > 0) return &parameter;
  }
  return nullptr;
}

const Parameter* Syntax::FindPositional(size_t index) const {
  for (const Parameter& parameter : parameters) {
    if (parameter.positional && (parameter.repeats || index-- == 0)) return &parameter;
  }
  return nullptr;
}

Reading::Reading(const Syntax& root, std::span<const std::string> words) : command(&root) {
  for (size_t i = 0; i < words.size() && !unknown_command; ++i) {
    const std::string& word = words[i];
    if (word == "--" && !end_of_options) {
      end_of_options = i;
    } else if (awaiting_value) {
      values.push_back({std::exchange(awaiting_value, nullptr), i, 0});
    } else if (!end_of_options && LooksLikeOption(word)) {
      ReadOption(word, i);
    } else if (const Syntax* const below = command->FindCommand(word)) {
      command = below;
    } else if (!command->commands.empty()) {
      unknown_command = word;
    } else if (const Parameter* const parameter = command->FindPositional(positionals++)) {
      values.push_back({parameter, i, 0});
    } else if (!surplus) {
      surplus = word;
    }
  }
}

void Reading::ReadOption(std::string_view word, size_t index) {
  // Returns whether it was a flag, after which "-rn5" goes on.
  const auto read = [&](const std::string& name, size_t end, size_t value_offset) {
    const Parameter* const option = command->FindOption(name);
    if (!option) {
      if (!unknown_option) unknown_option = Cut(word, '=').first;
      return false;
    }
    if (option->type == Parameter::Type::kFlag) return true;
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
