#include <sys/resource.h>

#include "cli/commands/commands.h"

int main(int argc, char** argv) {
  using namespace bulkhead;
  // A worker holds several descriptors for each VM, and the api one for each client.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  CommandLine command_line("Runs untrusted code, each job in a fresh microVM", BULKHEAD_VERSION);
  AddCommands(command_line.root());
  return command_line.Run({argv + 1, argv + argc});
}
