#include "cli/stack/service.h"

#include <csignal>

#include "base/async/combinators.h"
#include "base/log.h"

namespace bulkhead {

Task<> Service::KeepRunning(std::function<void()> started, Watchdog watchdog) {
  for (Duration pause = 0ms;; co_await Sleep(pause)) {
    const Stopwatch lifetime;
    try {
      process_.emplace(command_);
      started();
      std::optional<std::string> fault;
      if (watchdog) co_await Race(process_->Wait(), StoreResult(watchdog(), fault));
      if (fault) {
        LogWarning("killing a process", {{"process", name_}, {"because", *fault}});
        process_->KillGroup(SIGKILL);
      }
      last_exit_ = co_await process_->Wait();
      LogWarning("restarting a process",
                 {{"process", name_}, {"ended_with", last_exit_->ToString()}});
    } catch (const Error& error) {
      last_exit_ = ExitStatus{.code = 127};
      LogError("cannot start a process", {{"process", name_}, {"error", error.what()}});
    }
    pause = lifetime.Elapsed() > 5s ? 0ms : std::clamp<Duration>(pause * 2, 50ms, 5s);
  }
}

Task<> Service::Stop(Duration grace) {
  if (!process_) co_return;
  process_->Kill(SIGTERM);
  if (co_await Within(grace, process_->Wait())) co_return;
  process_->KillGroup(SIGKILL);
  co_await process_->Wait();
}

}  // namespace bulkhead
