#include "guest/processes/standstill.h"

#include <csignal>
#include <ranges>
#include <set>

#include "base/async/combinators.h"
#include "base/io/files.h"
#include "base/text/text.h"

namespace bulkhead::guest {
namespace {

std::set<pid_t> RunningPrograms() {
  std::set<pid_t> running;
  for (const Path& folder : std::filesystem::directory_iterator("/proc")) {
    const pid_t pid = ParseNumber<pid_t>(folder.filename().native()).value_or(0);
    if (pid <= 1 || !Exists(folder / "exe")) continue;
    try {
      const std::string status = ReadFile(folder / "stat");
      if (std::toupper(status.at(status.rfind(')') + 2)) != 'T') running.insert(pid);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has ended.
    }
  }
  return running;
}

}  // namespace

// Children first, or a shell would see that its job has stopped.
Standstill::~Standstill() {
  for (const pid_t pid : std::views::reverse(stopped_)) kill(pid, SIGCONT);
}

// One that waits in the kernel may take long to stop, but runs none of its own code before it does.
Task<> Standstill::StopAll() {
  std::set<pid_t> signalled;
  for (const Stopwatch waited; waited.Elapsed() < 2s; co_await Sleep(2ms)) {
    const std::set<pid_t> running = RunningPrograms();
    if (running.empty()) break;
    for (const pid_t pid : running) {
      if (signalled.insert(pid).second && kill(pid, SIGSTOP) == 0) stopped_.push_back(pid);
    }
  }
}

}  // namespace bulkhead::guest
