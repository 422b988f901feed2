#include <sys/resource.h>

#include "cli/commands.h"

int main(int argc, char** argv) {
  using namespace bulkhead;
  // A worker holds several descriptors for each VM, and the api one for each client.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  CommandLine command_line("Runs untrusted code, each job in a fresh microVM.", BULKHEAD_VERSION);
  AddJobCommands(command_line.root());
  AddSandboxCommands(command_line.root());
  AddTemplateCommands(command_line.root());
  AddMcpCommand(command_line.root());
  AddAdminCommands(command_line.root());
  AddEgressCommands(command_line.root());
  AddServerCommands(command_line.root());
  return command_line.Run(argc, argv);
}
