// The tree of commands and their parameters, as data. Help, usage errors and completion are all
// derived from it, so none of them can fall behind the commands.
#pragma once

#include <list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bulkhead {

// What a parameter's value names, for completion.
enum class Referent {
  kNothing,
  kCommand,
  kFile,
  kFolder,
  kPlace,  // A file, or SANDBOX:PATH.
  kJob,
  kKey,
  kSandbox,
  kSecret,
  kSnapshot,
  kTemplate,
};

struct Parameter {
  enum class Type { kFlag, kText, kWholeNumber, kNumber };

  void Names(Referent what) { referent = what; }
  // They are offered, not enforced: the command or the server judges the value.
  void Offers(std::vector<std::string> words) { choices = std::move(words); }

  std::vector<std::string> options;  // "-c", "--code".
  bool positional = false;
  std::string placeholder;
  std::string help;
  std::string heading;
  Type type = Type::kText;
  bool repeats = false;
  bool required = false;
  Referent referent = Referent::kNothing;
  std::vector<std::string> choices;
};

struct Syntax {
  const Syntax* FindCommand(std::string_view word) const;
  const Parameter* FindOption(std::string_view option) const;
  // The parameter that takes the argument with this index, if any does.
  const Parameter* FindPositional(size_t index) const;
  bool hidden() const { return name.starts_with("__"); }

  std::string name;
  std::string path;  // "bulkhead sandbox ls".
  std::string summary;
  std::string heading;
  std::vector<std::vector<std::string>> examples;  // The words after `path`.
  std::string note;
  std::list<Parameter> parameters;
  std::list<Syntax> commands;
};

// What each word of a command line is, even if the line is unfinished or wrong.
struct Reading {
  struct Value {
    const Parameter* parameter;
    size_t word;
    size_t offset;  // Above 0 in "--name=value" and "-nvalue".
  };

  Reading(const Syntax& root, std::span<const std::string> words);

  const Syntax* command;
  std::vector<Value> values;
  size_t positionals = 0;
  std::optional<size_t> end_of_options;  // Where "--" is.
  const Parameter* awaiting_value = nullptr;
  // The first of each. Nothing is read after an unknown command.
  std::optional<std::string> unknown_command;
  std::optional<std::string> unknown_option;
  std::optional<std::string> surplus;

 private:
  void ReadOption(std::string_view word, size_t index);
};

}  // namespace bulkhead
