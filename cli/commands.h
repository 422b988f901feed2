// The subcommands of `bulkhead`, in groups.
#pragma once

#include "cli/command_line.h"

namespace bulkhead {

// run, submit, result, logs, cancel, jobs
void AddJobCommands(Subcommand root);
// sandbox
void AddSandboxCommands(Subcommand root);
// template
void AddTemplateCommands(Subcommand root);
// mcp
void AddMcpCommand(Subcommand root);
// status, key
void AddAdminCommands(Subcommand root);
// secret, audit
void AddEgressCommands(Subcommand root);
// up, prepare, keygen, doctor, and the roles
void AddServerCommands(Subcommand root);

}  // namespace bulkhead
