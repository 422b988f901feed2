// The tree of commands that `bulkhead` has.
#pragma once

#include <mutex>

#include "cli/commands/commands.h"

namespace bulkhead {

inline const CommandNode& RealCommands() {
  static CommandLine command_line("Runs code", "1");
  static std::once_flag added;
  std::call_once(added, [] { AddCommands(command_line.root()); });
  return command_line.root().node();
}

}  // namespace bulkhead
