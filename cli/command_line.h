// Declares commands and their options. CLI11 does the work, and is compiled once, behind this.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/async/task.h"

namespace CLI {
class App;
}

namespace bulkhead {

class CommandLine;

class Subcommand {
 public:
  // Returns the exit code. An Error is printed, and the exit code is then `failure_code`.
  using Action = std::function<Task<int>()>;

  Subcommand(CommandLine& owner, CLI::App& app) : owner_(&owner), app_(&app) {}

  Subcommand Add(const std::string& name, const std::string& help);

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
  void Option(const std::string& names, T& value, const std::string& placeholder,
              const std::string& help);
  void Required(const std::string& name, std::string& value, const std::string& help);
  void Flag(const std::string& names, bool& value, const std::string& help);

 private:
  void SetAction(Action action, int failure_code);

  CommandLine* owner_;
  CLI::App* app_;
};

class CommandLine {
 public:
  CommandLine(const std::string& description, const std::string& version);
  ~CommandLine();

  Subcommand root() { return {*this, *app_}; }
  int Run(int argc, char** argv);

 private:
  friend class Subcommand;

  std::unique_ptr<CLI::App> app_;
  Subcommand::Action chosen_;
  int failure_code_ = 1;
};

}  // namespace bulkhead
