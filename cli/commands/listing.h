// Commands that print a list, of one tenant or of all.
#pragma once

#include "cli/command_line.h"

namespace bulkhead {

struct Listed {
  std::string json;
  std::vector<std::vector<std::string>> rows;  // The first has the headings.
};

// For all tenants, the table has one more column, and the JSON a member for each.
Task<int> PrintListed(std::function<Task<Listed>()> list, bool as_json, bool of_all_tenants);

// As Subcommand::Runs. Options has `json`.
template <class Options, Task<Listed> (*kList)(const Options&)>
Options& Lists(Subcommand command) {
  struct Given : Options {
    bool all_tenants = false;
  };
  Given& given = command.Runs(+[](const Given& options) {
    return PrintListed([&options] { return kList(options); }, options.json, options.all_tenants);
  });
  command.Under("For admins")
      .Flag("--all-tenants", given.all_tenants, "List those of every tenant");
  return given;
}

}  // namespace bulkhead
