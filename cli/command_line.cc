#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <span>
#include <utility>

#include "base/async/loop.h"
#include "cli/terminal.h"

namespace bulkhead {
namespace {

// CLI11 reads "[a,b]" as a list and "{}" as none, and looks for syntax even after "--". A user's
// text must stay text, so such words get a prefix that hides them, and lose it as they are stored.
constexpr char kShield = '\x01';

std::vector<std::string> ShieldedInReverse(std::span<char*> arguments) {
  std::vector<std::string> words;
  bool options_ended = false;
  for (const std::string word : arguments) {
    if (word == "--" && !std::exchange(options_ended, true)) continue;
    const bool shield = options_ended || word.empty() || word.find_first_of("[{+%\x01") == 0;
    words.insert(words.begin(), shield ? kShield + word : word);
  }
  return words;
}

std::string Unshield(std::string word) { return word.erase(0, word.starts_with(kShield)); }

}  // namespace

Subcommand Subcommand::Add(const std::string& name, const std::string& help) {
  app_->require_subcommand(1);
  return {*owner_, *app_->add_subcommand(name, help)->require_subcommand(0, 0)};
}

template <class T>
void Subcommand::Option(const std::string& names, T& value, const std::string& placeholder,
                        const std::string& help) {
  CLI::Option* option = nullptr;
  if constexpr (std::is_same_v<T, std::optional<std::string>>) {
    option = app_->add_option_function<std::string>(
        names, [&value](const std::string& given) { value = given; }, help);
  } else {
    option = app_->add_option(names, value, help);
  }
  if (names.starts_with('-')) option->allow_extra_args(false);  // One value each time it is given.
  option->type_name(placeholder)->transform(Unshield);
}

using Text = const std::string&;
template void Subcommand::Option(Text, std::string&, Text, Text);
template void Subcommand::Option(Text, std::vector<std::string>&, Text, Text);
template void Subcommand::Option(Text, std::optional<std::string>&, Text, Text);
template void Subcommand::Option(Text, uint32_t&, Text, Text);
template void Subcommand::Option(Text, std::optional<uint32_t>&, Text, Text);
template void Subcommand::Option(Text, std::optional<double>&, Text, Text);

void Subcommand::Required(const std::string& name, std::string& value, const std::string& help) {
  app_->add_option(name, value, help)->required()->type_name("")->transform(Unshield);
}

void Subcommand::Flag(const std::string& names, bool& value, const std::string& help) {
  app_->add_flag(names, value, help);
}

void Subcommand::SetAction(Action action, int failure_code) {
  app_->callback([owner = owner_, action = std::move(action), failure_code] {
    owner->chosen_ = action;
    owner->failure_code_ = failure_code;
  });
}

CommandLine::CommandLine(const std::string& description, const std::string& version)
    : app_(std::make_unique<CLI::App>(description, "bulkhead")) {
  app_->set_version_flag("--version", "bulkhead " + version);
}

CommandLine::~CommandLine() = default;

int CommandLine::Run(int argc, char** argv) {
  constexpr int kUsageError = 2;
  try {
    if (argc == 1) throw CLI::CallForHelp();
    app_->parse(ShieldedInReverse(std::span(argv, argc).subspan(1)));
  } catch (const CLI::ParseError& error) {
    if (app_->get_subcommands().empty() && error.get_exit_code() != 0 && argv[1][0] != '-') {
      Complain(std::string("there is no command ") + argv[1] + "; see `bulkhead --help`");
      return kUsageError;
    }
    return app_->exit(error) == 0 ? 0 : kUsageError;
  }
  try {
    return Loop::Run(chosen_());
  } catch (const std::exception& error) {
    Complain(error.what());
    return failure_code_;
  }
}

}  // namespace bulkhead
