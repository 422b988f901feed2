// The tree of commands that `bulkhead` has.
#pragma once

#include "cli/commands/commands.h"

namespace bulkhead {

inline const Syntax& RealCommands() {
  static CommandLine command_line("Runs code", "1");
  if (command_line.root().syntax().commands.empty()) AddCommands(command_line.root());
  return command_line.root().syntax();
}

}  // namespace bulkhead
