#include "base/async/loop.h"

#include <uv.h>

#include <csignal>
#include <mutex>
#include <vector>

#include "base/async/alarm.h"
#include "base/async/task_set.h"

namespace bulkhead {
namespace {

struct LoopState {
  LoopState() {
    std::signal(SIGPIPE, SIG_IGN);
    uv_loop_init(&loop);
    doorbell.data = this;
    uv_async_init(&loop, &doorbell,
                  [](uv_async_t* handle) { static_cast<LoopState*>(handle->data)->RunPosted(); });
  }

  void RunPosted() {
    std::vector<std::function<void()>> functions;
    {
      const std::scoped_lock lock(mutex);
      functions.swap(posted);
    }
    for (const auto& function : functions) function();
  }

  uv_loop_t loop{};
  Signal runnable;
  bool polling = false;

  uv_async_t doorbell{};
  std::mutex mutex;
  std::vector<std::function<void()>> posted;
};

LoopState& TheLoop() {
  static auto* const state = new LoopState;  // Never destroyed: other threads post until exit.
  return *state;
}

Task<> CatchInto(Task<> task, std::exception_ptr& error) {
  try {
    co_await task;
  } catch (...) {
    error = std::current_exception();
  }
}

}  // namespace

void Signal::Notify() {
  if (!awaited()) return;
  LoopState& state = TheLoop();
  MoveWaitersTo(state.runnable);
  if (state.polling) uv_stop(&state.loop);  // Or libuv would block after running its timers.
}

Waiter Yield() { return TheLoop().runnable.Wait(); }

void Loop::ResumeRunnable() {
  // Several rounds, so that a chain of wake-ups costs one poll; bounded, so that I/O gets its turn.
  for (int round = 0; round < 16 && TheLoop().runnable.awaited(); ++round) {
    Signal batch;
    TheLoop().runnable.MoveWaitersTo(batch);
    batch.ResumeWaiters();
  }
}

void Loop::Run(Task<> task) {
  LoopState& state = TheLoop();
  std::exception_ptr error;
  TaskSet main;
  main.Spawn(CatchInto(std::move(task), error));
  for (ResumeRunnable(); !main.empty(); ResumeRunnable()) {
    state.polling = true;
    AwaitEvents(state.runnable);
    state.polling = false;
  }
  if (error) std::rethrow_exception(error);
}

void Loop::Post(std::function<void()> function) {
  LoopState& state = TheLoop();
  {
    const std::scoped_lock lock(state.mutex);
    state.posted.push_back(std::move(function));
  }
  uv_async_send(&state.doorbell);
}

uv_loop_s* Loop::uv() { return &TheLoop().loop; }

}  // namespace bulkhead
