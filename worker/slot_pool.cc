#include "worker/slot_pool.h"

#include "base/async/combinators.h"
#include "base/log.h"
#include "worker/execution.h"

namespace bulkhead {
namespace {

// An emulator translates code when it first runs, which is most of the cost of a short job. This
// takes the same way through the agent, the kernel and the interpreter that such a job will.
constexpr const char* kRehearsalScript = R"(import json, sys
def squares(numbers):
    return {f"{n}": n * n for n in numbers if n % 2}
print(1 + 1)
print("text", json.dumps(squares(range(5))), sys.stdin.read(), 0.5, [len(sys.argv)])
)";

Task<> Rehearse(Machine& machine) {
  JobSpec spec;
  spec.set_language("python");
  spec.set_code(kRehearsalScript);
  spec.set_timeout_ms(30'000);
  spec.set_max_output_bytes(4_KiB);
  co_await machine.Pause();  // So that waking is rehearsed too.
  const Result result = co_await Execution(spec).Run(machine, Execution::Purpose::kRehearsal);
  if (result.exit_code() != 0) {
    Fail(Code::kInternal, "a rehearsal failed: {}{}", result.error(), result.stderr());
  }
}

}  // namespace

Task<> SlotPool::Refill() {
  for (;;) {
    DropDeadSlots();
    if (ready() >= target_) {
      co_await Within(1s, needed_);
      continue;
    }
    // Short jobs get the CPU first, but a stream of them does not starve the pool.
    for (const Stopwatch waited; Now() < quiet_at_ && waited.Elapsed() < 250ms;) {
      co_await Within(quiet_at_ - Now(), needed_);
    }
    if (const auto error = co_await Failure(Fill())) {
      LogWarning("cannot fill a slot", {{"error", error->what()}});
      co_await Sleep(1s);
    }
  }
}

Task<> SlotPool::Fill() {
  std::unique_ptr<Machine> machine = co_await Restore();
  const bool jobs_are_waiting = Now() - last_miss_ < 500ms;
  if (!jobs_are_waiting) co_await Rehearse(*machine);
  co_await machine->Pause();
  slots_.push_back(std::move(machine));
  changed_.Notify();
}

void SlotPool::SetTarget(uint32_t target) {
  if (std::exchange(target_, target) != target) needed_.Notify();
}

Task<SlotPool::Taken> SlotPool::Take() {
  DropDeadSlots();
  quiet_at_ = Now() + 100ms;
  needed_.Notify();
  takes_.Add({{"result", slots_.empty() ? "miss" : "hit"}});
  if (slots_.empty()) {
    last_miss_ = Now();
    co_return Taken{co_await Restore(), false};
  }
  Taken taken{std::move(slots_.front()), true};
  slots_.pop_front();
  changed_.Notify();
  co_return taken;
}

void SlotPool::Dispose(std::shared_ptr<Machine> machine) {
  constexpr Duration kTimeToDeliver = 5ms;
  quiet_at_ = std::min(quiet_at_, Now() + kTimeToDeliver);
  needed_.Notify();
  disposals_.Spawn(
      [machine = std::move(machine), kTimeToDeliver] { return Sleep(kTimeToDeliver); });
}

Task<std::unique_ptr<Machine>> SlotPool::Restore() {
  const Stopwatch stopwatch;
  std::unique_ptr<Machine> machine = co_await snapshot_.Restore(folder_);
  restores_.Observe(stopwatch.Elapsed());
  co_return machine;
}

void SlotPool::DropDeadSlots() {
  if (slots_.remove_if([](const auto& slot) { return slot->exit_status().has_value(); }) > 0) {
    changed_.Notify();
  }
}

}  // namespace bulkhead
