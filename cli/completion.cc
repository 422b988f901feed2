#include "cli/completion.h"

#include "base/text/format.h"
#include "base/text/text.h"
#include "cli/terminal/terminal.h"

namespace bulkhead {
namespace {

void OfferCommands(const Syntax& group, Completion& completion) {
  for (const Syntax& command : group.commands) {
    if (!command.hidden()) completion.Offer(command.name, command.summary);
  }
}

void OfferOptions(const Syntax& command, Completion& completion) {
  for (const Parameter& parameter : command.parameters) {
    for (const std::string& option : parameter.options) {
      if (option.starts_with("--") || option == completion.typed)
        completion.Offer(option, parameter.help);
    }
  }
}

void OfferValues(const Parameter& parameter, Completion& completion) {
  for (const std::string& choice : parameter.choices) completion.Offer(choice);
  completion.referent = parameter.referent;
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

Completion Complete(const Syntax& root, std::span<const std::string> words) {
  if (words.empty()) return {};
  const std::span<const std::string> before = words.first(words.size() - 1);
  const Reading reading(root, before);
  const Syntax& command = *reading.command;
  Completion completion{.typed = words.back()};
  if (reading.unknown_command) return completion;

  const auto [name, attached] = Cut(words.back(), '=');
  if (reading.awaiting_value) {
    OfferValues(*reading.awaiting_value, completion);
  } else if (!reading.end_of_options && name.starts_with('-')) {
    if (name == words.back()) {
      OfferOptions(command, completion);
    } else if (const Parameter* const option = command.FindOption(name)) {
      completion = {.lead = Format("{}=", name), .typed = std::string(attached)};
      OfferValues(*option, completion);
    }
  } else if (!command.commands.empty()) {
    OfferCommands(command, completion);
  } else if (const Parameter* const next = command.FindPositional(reading.positionals)) {
    OfferValues(*next, completion);
    if (next->referent == Referent::kPlace) completion.referent = NarrowPlace(reading, words);
    if (next->referent == Referent::kCommand)
      OfferCommands(*Reading(root, before.last(reading.positionals)).command, completion);
  } else if (!reading.end_of_options) {
    OfferOptions(command, completion);
  }
  return completion;
}

}  // namespace bulkhead
