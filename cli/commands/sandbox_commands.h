// The subcommands of `bulkhead sandbox`, in groups.
#pragma once

#include "base/http/message.h"
#include "cli/command_line.h"

namespace bulkhead {

inline std::string SandboxPath(std::string_view id) { return "/v1/sandboxes/" + PercentEncode(id); }

// exec, shell, spawn, ps, attach, kill
void AddSandboxProcessCommands(Subcommand sandbox);
// eval
void AddSandboxCellCommands(Subcommand sandbox);
// url, forward
void AddSandboxPortCommands(Subcommand sandbox);
// cp, ls, mv, unlink, watch
void AddSandboxFileCommands(Subcommand sandbox);

}  // namespace bulkhead
