#include "base/async/combinators.h"

#include "base/async/alarm.h"
#include "base/async/task_set.h"

namespace bulkhead {
namespace {

// Runs `tasks` until `needed` of them have ended or one has failed. Returns the one that decided.
Task<size_t> AwaitSome(std::vector<Task<>> tasks, size_t needed) {
  size_t decider = 0;
  std::exception_ptr error;
  Signal decided;
  // Each owns its task. Left in `tasks`, a loser would live on as long as the finished race does.
  const auto run = [&](size_t index, Task<> task) -> Task<> {
    std::exception_ptr failure;
    try {
      co_await task;
    } catch (...) {
      failure = std::current_exception();
    }
    if (needed == 0) co_return;
    needed = failure ? 0 : needed - 1;
    decider = index;
    error = failure;
    decided.Notify();
  };
  TaskSet running;
  for (size_t index = 0; index < tasks.size(); ++index)
    running.Spawn(run(index, std::move(tasks[index])));
  while (needed > 0) co_await decided.Wait();
  if (error) std::rethrow_exception(error);
  co_return decider;
}

}  // namespace

Task<> Sleep(Duration span) {
  Signal rung;
  const Alarm alarm(span, rung);
  co_await rung.Wait();
}

Task<> Forever() { co_await std::suspend_always(); }

Task<size_t> Race(std::vector<Task<>> tasks) { return AwaitSome(std::move(tasks), 1); }

Task<> All(std::vector<Task<>> tasks) {
  const size_t count = tasks.size();
  co_await AwaitSome(std::move(tasks), count);
}

Task<bool> Within(Duration limit, Task<> task) {
  bool ended = false;
  const auto run = [&]() -> Task<> {
    co_await task;
    ended = true;
  };
  co_await Race(run(), Sleep(limit));
  co_return ended;
}

Task<bool> Within(Duration limit, Signal& signal) {
  // This coroutine itself waits on the signal, at once, so that no notification can slip past.
  // The alarm therefore wakes the signal's other waiters too, who check their condition anyway.
  const Alarm alarm(limit, signal);
  co_await signal.Wait();
  co_return !alarm.rung();
}

}  // namespace bulkhead
