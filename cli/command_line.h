// Declares commands and their options in CLI11's tree, without compiling CLI11 for each caller.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/async/task.h"
#include "cli/value_hints.h"

namespace bulkhead {

constexpr int kUsageError = 2;
constexpr const char* kTenantVariable = "BULKHEAD_TENANT";

class CommandLine;
class CommandNode;

class Subcommand {
 public:
  // Returns the exit code. An Error is printed, and the exit code is then `failure_code`.
  using Action = std::function<Task<int>()>;

  Subcommand(CommandLine& owner, CommandNode& node) : owner_(&owner), node_(&node) {}

  Subcommand Add(const std::string& name, const std::string& help);
  // The same command. What is added through the copy is listed under `heading`.
  Subcommand Under(const std::string& heading) const;

  // The same command. Each that is added through the copy takes --tenant, which sets
  // kTenantVariable.
  Subcommand ForAnyTenant() const;

  // Makes an Options that lives as long as the command line, and `run` the command's action.
  template <class Options>
  Options& Runs(Task<int> (*run)(const Options&), int failure_code = 1) {
    const auto options = std::make_shared<Options>();
    SetAction([=] { return run(*options); }, failure_code);
    return *options;
  }

  // `names` is "-c,--code", or one without dashes for a positional argument. T is a string, a
  // vector or an optional of one, uint32_t, or an optional uint32_t or double.
  template <class T>
  ValueHints& Option(const std::string& names, T& value, const std::string& placeholder,
                     const std::string& help);
  ValueHints& Required(const std::string& placeholder, std::string& value, const std::string& help);
  void Flag(const std::string& names, bool& value, const std::string& help);

  // `words` follow the command's name.
  void Example(std::vector<std::string> words);
  void Note(std::string text);

  const CommandNode& node() const { return *node_; }

 private:
  void SetAction(Action action, int failure_code);

  CommandLine* owner_;
  CommandNode* node_;
  std::string heading_;
  bool takes_tenant_ = false;
};

class CommandLine {
 public:
  CommandLine(const std::string& description, const std::string& version);
  ~CommandLine();

  Subcommand root() { return {*this, *root_}; }
  // `words` follow the program's name. Returns the exit code.
  int Run(const std::vector<std::string>& words);

 private:
  friend class Subcommand;

  // The exit code, unless there is a command to run.
  std::optional<int> Parse(const std::vector<std::string>& words);

  std::unique_ptr<CommandNode> root_;
  Subcommand::Action chosen_;
  int failure_code_ = 1;
};

}  // namespace bulkhead
