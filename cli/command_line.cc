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

Parameter& Declare(Syntax& command, std::string_view names, Parameter parameter) {
  for (const std::string_view name : Split(names, ',')) {
    if (name.starts_with('-')) {
      parameter.options.emplace_back(name);
    } else {
      parameter.positional = true;
    }
  }
  return command.parameters.emplace_back(std::move(parameter));
}

void DeclareHelp(Syntax& command) {
  Declare(command, "-h,--help", {.help = "Show this help", .type = Parameter::Type::kFlag});
}

}  // namespace

Subcommand Subcommand::Add(const std::string& name, const std::string& help) {
  app_->require_subcommand(1);
  Syntax& added = syntax_->commands.emplace_back(Syntax{
      .name = name, .path = syntax_->path + ' ' + name, .summary = help, .heading = heading_});
  DeclareHelp(added);
  return {*owner_, *app_->add_subcommand(name)->require_subcommand(0, 0), added};
}

Subcommand Subcommand::Under(const std::string& heading) const {
  Subcommand copy = *this;
  copy.heading_ = heading;
  return copy;
}

template <class T>
Parameter& Subcommand::Option(const std::string& names, T& value, const std::string& placeholder,
                              const std::string& help) {
  CLI::Option* option = nullptr;
  if constexpr (std::is_same_v<T, std::optional<std::string>>) {
    option = app_->add_option_function<std::string>(
        names, [&value](const std::string& given) { value = given; });
  } else {
    option = app_->add_option(names, value);
  }
  if (names.starts_with('-')) option->allow_extra_args(false);  // One value each time it is given.
  option->transform(Unshield);

  Parameter parameter{.placeholder = placeholder, .help = help, .heading = heading_};
  parameter.repeats = std::is_same_v<T, std::vector<std::string>>;
  if (std::is_same_v<T, uint32_t> || std::is_same_v<T, std::optional<uint32_t>>)
    parameter.type = Parameter::Type::kWholeNumber;
  if (std::is_same_v<T, std::optional<double>>) parameter.type = Parameter::Type::kNumber;
  return Declare(*syntax_, names, std::move(parameter));
}

using Text = const std::string&;
template Parameter& Subcommand::Option(Text, std::string&, Text, Text);
template Parameter& Subcommand::Option(Text, std::vector<std::string>&, Text, Text);
template Parameter& Subcommand::Option(Text, std::optional<std::string>&, Text, Text);
template Parameter& Subcommand::Option(Text, uint32_t&, Text, Text);
template Parameter& Subcommand::Option(Text, std::optional<uint32_t>&, Text, Text);
template Parameter& Subcommand::Option(Text, std::optional<double>&, Text, Text);

Parameter& Subcommand::Required(const std::string& placeholder, std::string& value,
                                const std::string& help) {
  app_->add_option(placeholder, value)->required()->transform(Unshield);
  return Declare(*syntax_, placeholder,
                 {.placeholder = placeholder, .help = help, .required = true});
}

void Subcommand::Flag(const std::string& names, bool& value, const std::string& help) {
  app_->add_flag(names, value);
  Declare(*syntax_, names, {.help = help, .heading = heading_, .type = Parameter::Type::kFlag});
}

void Subcommand::SetAction(Action action, int failure_code) {
  app_->callback([owner = owner_, action = std::move(action), failure_code] {
    owner->chosen_ = action;
    owner->failure_code_ = failure_code;
  });
}

CommandLine::CommandLine(const std::string& description, const std::string& version)
    : app_(std::make_unique<CLI::App>()),
      syntax_{.name = "bulkhead", .path = "bulkhead", .summary = description} {
  app_->set_version_flag("--version", "bulkhead " + version);
  DeclareHelp(syntax_);
  Declare(syntax_, "--version", {.help = "Show the version", .type = Parameter::Type::kFlag});
}

CommandLine::~CommandLine() = default;

std::optional<int> CommandLine::Parse(const std::vector<std::string>& words) {
  const Reading reading(syntax_, words);
  const Syntax& command = *reading.command;
  try {
    if (words.empty()) throw CLI::CallForHelp();
    // CLI11 sees no "--", so it could take what is left over after one for an option.
    if (reading.unknown_command || (reading.surplus && reading.end_of_options))
      throw CLI::ExtrasError(words);
    app_->parse(ShieldedInReverse(words, reading));
    return std::nullopt;
  } catch (const CLI::CallForVersion& version) {
    Print(Format("{}\n", version.what()));
    return 0;
  } catch (const CLI::CallForHelp&) {
    Print(HelpText(command, TextWidth()));
    return 0;
  } catch (const CLI::ParseError& error) {
    const std::optional<std::string> mistake = FindMistake(syntax_, words);
    if (!mistake && !command.commands.empty()) {
      PrintToStderr(HelpText(command, TextWidth()));
    } else {
      Complain(Format("{}\nUsage: {}\nSee `{} --help`.", mistake.value_or(Printable(error.what())),
                      UsageLine(command), command.path));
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
