// The subcommands of `bulkhead`, in groups.
#pragma once

#include "cli/command_line.h"

namespace bulkhead {

// All of those below, in the order of `bulkhead --help`.
void AddCommands(Subcommand root);

// run, submit, result, logs, cancel, spec, rerun
void AddJobCommands(Subcommand root);
// jobs, languages
void AddJobListCommands(Subcommand root);
// batch
void AddBatchCommands(Subcommand root);
// sandbox
void AddSandboxCommands(Subcommand root);
// volume
void AddVolumeCommands(Subcommand root);
// template
void AddTemplateCommands(Subcommand root);
// mcp
void AddMcpCommand(Subcommand root);
// status
void AddStatusCommand(Subcommand root);
void AddConsoleCommand(Subcommand root);
// key
void AddKeyCommands(Subcommand root);
// tenant, activity, usage
void AddTenantCommands(Subcommand root);
// storage-key
void AddStorageKeyCommands(Subcommand root);
// secret, audit
void AddEgressCommands(Subcommand root);
// up, doctor, prepare
void AddServerCommands(Subcommand root);
// api, dispatcher, gateway, worker, keygen, nats-issuer
void AddRoleCommands(Subcommand root);
// help, completion
void AddHelpCommands(Subcommand root);

}  // namespace bulkhead
