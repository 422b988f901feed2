#include "cli/api_client.h"
#include "cli/commands/commands.h"
#include "cli/terminal/terminal.h"

namespace bulkhead {
namespace {

struct ConsoleOptions {};

Task<int> ConsoleCommand(const ConsoleOptions&) {
  Print(co_await WaitFor("the server", NewSignInLink(RequireApi())) + '\n');
  co_return 0;
}

}  // namespace

void AddConsoleCommand(Subcommand root) {
  Subcommand console = root.Add("console", "Print a link that signs in to the web console");
  console.Runs(ConsoleCommand);
  console.Note("It works once, within an hour, and gives the rights of your key.");
}

}  // namespace bulkhead
