// In place of the clocks, base/async/alarm.cc and base/async/offload.cc.
#include <uv.h>

#include "base/async/alarm.h"
#include "base/async/combinators.h"
#include "base/async/loop.h"
#include "base/async/offload.h"
#include "tests/simulation/world/world.h"

namespace bulkhead {

using simulation::TheWorld;

// The linker puts these two in place of the standard's clocks; see CMakeLists.txt.
Time SteadyNow() asm("__wrap_" STEADY_NOW);
Time RealSteadyNow() asm("__real_" STEADY_NOW);
Time SteadyNow() { return simulation::WorldExists() ? TheWorld().clock.now() : RealSteadyNow(); }

WallTime SystemNow() asm("__wrap_" SYSTEM_NOW);
WallTime RealSystemNow() asm("__real_" SYSTEM_NOW);
WallTime SystemNow() {
  return simulation::WorldExists() ? TheWorld().clock.wall_now() : RealSystemNow();
}

struct Alarm::Timer {
  std::optional<simulation::VirtualClock::Agenda::iterator> entry;
};

// Even no time is some, or a loop that waits for the clock would never end.
Alarm::Alarm(Duration span, Signal& signal) : timer_(std::make_unique<Timer>()) {
  const Time due = Now() + std::clamp<Duration>(span, 1us, 1'000'000h);
  timer_->entry = TheWorld().clock.At(due, [this, &signal] {
    timer_->entry.reset();
    signal.Notify();
  });
}

Alarm::~Alarm() {
  if (timer_->entry) TheWorld().clock.Cancel(*timer_->entry);
}

bool Alarm::rung() const { return !timer_->entry; }

// What one socket of this process is sent, the other end can read at once. So if no descriptor is
// ready now, none will be before the clock has moved.
void AwaitEvents(const Signal& runnable) {
  uv_run(Loop::uv(), UV_RUN_NOWAIT);
  if (runnable.awaited()) return;
  while (!runnable.awaited()) {
    if (!TheWorld().clock.Advance()) Fail(Code::kInternal, "all tasks wait for one another");
  }
  uv_run(Loop::uv(), UV_RUN_NOWAIT);  // Takes the request to stop that waking a task has left.
}

Task<> RunInThreadPool(std::function<void()> work) {
  work();
  co_await Sleep(TheWorld().chance.Between(10us, 2ms));
}

}  // namespace bulkhead
