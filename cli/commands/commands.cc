#include "cli/commands/commands.h"

namespace bulkhead {

void AddCommands(Subcommand root) {
  const Subcommand clients = root.ForAnyTenant();
  const Subcommand jobs = clients.Under("Jobs, each in a fresh VM");
  AddJobCommands(jobs);
  AddJobListCommands(jobs);
  AddBatchCommands(jobs);
  const Subcommand lasting = clients.Under("Sandboxes and environments");
  AddSandboxCommands(lasting);
  AddVolumeCommands(lasting);
  AddTemplateCommands(lasting);
  AddMcpCommand(lasting);
  AddEgressCommands(clients.Under("Network"));
  AddServerCommands(root.Under("The service"));
  AddStatusCommand(clients.Under("The service"));
  AddConsoleCommand(clients.Under("The service"));
  AddKeyCommands(root.Under("Teams"));
  AddTenantCommands(root.Under("Teams"));
  AddStorageKeyCommands(root.Under("Teams"));
  AddRoleCommands(root.Under("The parts of a fleet"));
  AddHelpCommands(root.Under("Help"));
  root.Example({"run", "-c", "print(6 * 7)"});
  root.Example({"up"});
  root.Example({"help", "sandbox", "create"});
  root.Note(
      "Commands use BULKHEAD_URL and BULKHEAD_API_KEY, or else the stack that `bulkhead up` runs "
      "in the default data folder. Without either, `run` and `mcp` start a private one.");
}

}  // namespace bulkhead
