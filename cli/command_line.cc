#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/async/loop.h"
#include "base/text/format.h"
#include "base/text/text.h"
#include "cli/help.h"
#include "cli/mistakes.h"
#include "cli/reading.h"
#include "cli/terminal/terminal.h"

namespace bulkhead {
namespace {

// CLI11 reads "[a,b]" as a list and "{}" as none, and looks for syntax even after "--". A user's
// text must stay text, so each value gets a prefix that hides it, and loses that as it is stored.
constexpr char kShield = '\x01';

std::vector<std::string> ShieldedInReverse(std::vector<std::string> words, const Reading& reading) {
  for (const Reading::Value& value : reading.values)
    words[value.word].insert(value.offset, 1, kShield);
  if (reading.end_of_options)
    words.erase(words.begin() + static_cast<ptrdiff_t>(*reading.end_of_options));
  std::ranges::reverse(words);
  return words;
}

std::string Unshield(std::string word) { return word.erase(0, word.starts_with(kShield)); }

template <class T>
constexpr ValueHints::Type TypeOfValue() {
  if (std::is_same_v<T, uint32_t> || std::is_same_v<T, std::optional<uint32_t>>)
    return ValueHints::Type::kWholeNumber;
  return std::is_same_v<T, std::optional<double>> ? ValueHints::Type::kNumber
                                                  : ValueHints::Type::kText;
}

}  // namespace

Subcommand Subcommand::Add(const std::string& name, const std::string& help) {
  CommandNode& added = node_->AddCommand(name, help);
  added.group(name.starts_with("__") ? "" : heading_.empty() ? "Commands" : heading_);
  Subcommand child(*owner_, added);
  child.takes_tenant_ = takes_tenant_;
  return child;
}

Subcommand Subcommand::ForAnyTenant() const {
  Subcommand copy = *this;
  copy.takes_tenant_ = true;
  return copy;
}

Subcommand Subcommand::Under(const std::string& heading) const {
  Subcommand copy = *this;
  copy.heading_ = heading;
  return copy;
}

template <class T>
ValueHints& Subcommand::Option(const std::string& names, T& value, const std::string& placeholder,
                               const std::string& help) {
  CLI::Option* option = nullptr;
  if constexpr (std::is_same_v<T, std::optional<std::string>>) {
    option = node_->add_option_function<std::string>(
        names, [&value](const std::string& given) { value = given; });
  } else {
    option = node_->add_option(names, value);
  }
  if (names.starts_with('-')) option->allow_extra_args(false);  // One value each time it is given.
  if (!heading_.empty()) option->group(heading_);
  option->description(help)->type_name(placeholder)->transform(Unshield);
  return node_->hints[option] = {.type = TypeOfValue<T>()};
}

using Text = const std::string&;
template ValueHints& Subcommand::Option(Text, std::string&, Text, Text);
template ValueHints& Subcommand::Option(Text, std::vector<std::string>&, Text, Text);
template ValueHints& Subcommand::Option(Text, std::optional<std::string>&, Text, Text);
template ValueHints& Subcommand::Option(Text, uint32_t&, Text, Text);
template ValueHints& Subcommand::Option(Text, std::optional<uint32_t>&, Text, Text);
template ValueHints& Subcommand::Option(Text, std::optional<double>&, Text, Text);

ValueHints& Subcommand::Required(const std::string& placeholder, std::string& value,
                                 const std::string& help) {
  ValueHints& hints = Option(placeholder, value, placeholder, help);
  node_->get_option(placeholder)->required();
  return hints;
}

void Subcommand::Flag(const std::string& names, bool& value, const std::string& help) {
  CLI::Option* const flag = node_->add_flag(names, value, help);
  if (!heading_.empty()) flag->group(heading_);
}

void Subcommand::Example(std::vector<std::string> words) {
  node_->examples.push_back(std::move(words));
}

void Subcommand::Note(std::string text) { node_->footer(std::move(text)); }

void Subcommand::SetAction(Action action, int failure_code) {
  const auto tenant = std::make_shared<std::optional<std::string>>();
  if (takes_tenant_)
    Under("For admins").Option("--tenant", *tenant, "TENANT", "Act as this tenant");
  node_->callback([owner = owner_, action = std::move(action), failure_code, tenant] {
    if (*tenant) setenv(kTenantVariable, (*tenant)->c_str(), 1);
    owner->chosen_ = action;
    owner->failure_code_ = failure_code;
  });
}

CommandLine::CommandLine(const std::string& description, const std::string& version)
    : root_(std::make_unique<CommandNode>("bulkhead", description)) {
  root_->set_version_flag("--version", "bulkhead " + version)->description("Show the version");
}

CommandLine::~CommandLine() = default;

std::optional<int> CommandLine::Parse(const std::vector<std::string>& words) {
  const Reading reading(*root_, words);
  const CommandNode& command = *reading.command;
  try {
    if (words.empty()) throw CLI::CallForHelp();
    // CLI11 sees no "--", so it could take what is left over after one for an option.
    if (reading.unknown_command || (reading.surplus && reading.end_of_options))
      throw CLI::ExtrasError(words);
    root_->parse(ShieldedInReverse(words, reading));
    return std::nullopt;
  } catch (const CLI::CallForVersion& version) {
    Print(Format("{}\n", version.what()));
    return 0;
  } catch (const CLI::CallForHelp&) {
    Print(HelpText(command, TextWidth()));
    return 0;
  } catch (const CLI::ParseError& error) {
    const std::optional<std::string> mistake = FindMistake(*root_, words);
    if (!mistake && command.has_commands()) {
      PrintToStderr(HelpText(command, TextWidth()));
    } else {
      Complain(Format("{}\nUsage: {}\nSee `{} --help`.", mistake.value_or(Printable(error.what())),
                      UsageLine(command), command.path()));
    }
    return kUsageError;
  }
}

int CommandLine::Run(const std::vector<std::string>& words) {
  try {
    if (const std::optional<int> code = Parse(words)) return *code;
    return Loop::Run(chosen_());
  } catch (const std::filesystem::filesystem_error& error) {
    Complain(Format("cannot use {}: {}", Quote(error.path1().native()), error.code().message()));
  } catch (const std::exception& error) {
    if (!PipeWasClosedOnPurpose()) Complain(error.what());
  }
  return failure_code_;
}

}  // namespace bulkhead
