#include "cli/completion.h"

#include "base/text/format.h"
#include "base/text/text.h"
#include "cli/reading.h"
#include "cli/terminal/terminal.h"

namespace bulkhead {
namespace {

void OfferCommands(const CommandNode& group, Completion& completion) {
  for (const CommandNode* command : group.commands()) {
    if (!command->hidden()) completion.Offer(command->get_name(), command->get_description());
  }
}

void OfferOptions(const CommandNode& command, Completion& completion) {
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : NamesOf(*option)) {
      if (name.starts_with("--") || name == completion.typed)
        completion.Offer(name, option->get_description());
    }
  }
}

void OfferValues(const CommandNode& command, const CLI::Option& option, Completion& completion) {
  if (IsFlag(option)) return;
  const ValueHints& hints = command.hints.at(&option);
  for (const std::string& choice : hints.choices) completion.Offer(choice);
  completion.referent = hints.referent;
}

// As the two ends of `sandbox cp`: one is in a sandbox, and the other here.
Referent NarrowPlace(const Reading& reading, std::span<const std::string> words) {
  const std::string& typed = words.back();
  if (reading.positionals == 0)
    return typed.empty() || typed.find('/') != typed.npos ? Referent::kFile : Referent::kPlace;
  const std::string& other = words[reading.values.back().word];
  return other.find(':') < other.find('/') ? Referent::kFile : Referent::kPlace;
}

}  // namespace

void Completion::Offer(const std::string& value, const std::string& description) {
  if (value.starts_with(typed) && ShellQuote(value) == value)
    candidates.push_back({lead + value, Printable(description)});
}

std::string Completion::ToText() const {
  const bool files =
      referent == Referent::kFile || (referent == Referent::kPlace && candidates.empty());
  std::string text = files ? "files\n" : referent == Referent::kFolder ? "folders\n" : "words\n";
  for (const auto& [word, description] : candidates) text += Format("{}\t{}\n", word, description);
  return text;
}

Completion Complete(const CommandNode& root, std::span<const std::string> words) {
  if (words.empty()) return {};
  const std::span<const std::string> before = words.first(words.size() - 1);
  const Reading reading(root, before);
  const CommandNode& command = *reading.command;
  Completion completion{.typed = words.back()};
  if (reading.unknown_command) return completion;

  const auto [name, attached] = Cut(words.back(), '=');
  if (reading.awaiting_value) {
    OfferValues(command, *reading.awaiting_value, completion);
  } else if (!reading.end_of_options && name.starts_with('-')) {
    if (name == words.back()) {
      OfferOptions(command, completion);
    } else if (const CLI::Option* const option = command.FindOption(name)) {
      completion = {.lead = Format("{}=", name), .typed = std::string(attached)};
      OfferValues(command, *option, completion);
    }
  } else if (command.has_commands()) {
    OfferCommands(command, completion);
  } else if (const CLI::Option* const next = command.FindPositional(reading.positionals)) {
    OfferValues(command, *next, completion);
    if (completion.referent == Referent::kPlace) completion.referent = NarrowPlace(reading, words);
    if (completion.referent == Referent::kCommand)
      OfferCommands(*Reading(root, before.last(reading.positionals)).command, completion);
  } else if (!reading.end_of_options) {
    OfferOptions(command, completion);
  }
  return completion;
}

}  // namespace bulkhead
