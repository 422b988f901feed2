#include "guest/processes/standstill.h"

#include <csignal>
#include <ranges>

#include "base/async/combinators.h"
#include "guest/processes/all_processes.h"

namespace bulkhead::guest {
namespace {

Semaphore& StandstillTurn() {
  static auto* const turn = new Semaphore(1);
  return *turn;
}

}  // namespace

Task<> Standstill::AwaitNone() { co_await StandstillTurn().Acquire(); }

// Children first, or a shell would see that its job has stopped.
Standstill::~Standstill() {
  for (const pid_t pid : std::views::reverse(stopped_)) kill(pid, SIGCONT);
}

// One that waits in the kernel may take long to stop, but runs none of its own code before it does.
Task<> Standstill::StopAll() {
  turn_ = co_await StandstillTurn().Acquire();
  for (const Stopwatch waited; waited.Elapsed() < 2s; co_await Sleep(2ms)) {
    std::vector<pid_t> running = AllProcesses();
    std::erase_if(running, IsStopped);
    if (running.empty()) break;
    for (const pid_t pid : running) {
      if (kill(pid, SIGSTOP) == 0 && std::ranges::count(stopped_, pid) == 0)
        stopped_.push_back(pid);
    }
  }
}

}  // namespace bulkhead::guest
