#include "worker/pool/slot_pool.h"

#include "base/async/combinators.h"
#include "base/log.h"
#include "base/metrics.h"

namespace bulkhead {
namespace {

struct PoolMetrics {
  Counter takes{"bulkhead_pool_takes_total", "VMs taken for jobs, by whether a slot was ready."};
  Histogram restores{"bulkhead_restore_seconds", "Time to restore a VM from its template."};
};

PoolMetrics& Metrics() {
  static PoolMetrics metrics;
  return metrics;
}

}  // namespace

Task<> SlotPool::Refill() {
  for (;;) {
    DropDeadSlots();
    if (ready() >= target_) {
      co_await Within(1s, traffic_.changed);
      continue;
    }
    const Stopwatch refill;
    // Short jobs get the CPU first, but a stream of them does not starve the pool.
    const Time latest = Now() + Foreground::kShortJob;
    const auto wait = [&] { return std::min(traffic_.foreground.QuietAt(), latest) - Now(); };
    while (wait() > 0ns) co_await Within(wait(), traffic_.changed);
    if (const auto error = co_await Failure(Fill())) {
      LogWarning("cannot fill a slot", {{"error", error->what()}});
      co_await Sleep(1s);
    } else {
      sizer_.NoteRefill(refill.Elapsed());
    }
  }
}

Task<> SlotPool::Fill() {
  Slot slot{co_await Restore(), Interpreter::kPython};
  const Interpreter wanted = to_replace_.empty() ? slot.expects : to_replace_.front();
  if (!to_replace_.empty()) to_replace_.pop_front();
  const bool jobs_are_waiting = Now() - traffic_.last_miss < 500ms;
  if (!jobs_are_waiting) co_await prepared_->Rehearse(*slot.machine, slot.expects = wanted);
  co_await slot.machine->Pause();
  slots_.push_back(std::move(slot));
  changed_.Notify();
}

void SlotPool::SetTarget(uint32_t target) {
  while (ready() > target) slots_.pop_back();
  if (std::exchange(target_, target) != target) traffic_.changed.Notify();
}

Task<SlotPool::Taken> SlotPool::Take(DriveFiles volumes, Interpreter interpreter) {
  DropDeadSlots();
  to_replace_.push_back(interpreter);
  while (to_replace_.size() > std::max(target_, 1U)) to_replace_.pop_front();
  sizer_.NoteArrival(Now());
  traffic_.foreground.NoteStart(Now());
  traffic_.changed.Notify();
  Metrics().takes.Add({{"result", slots_.empty() ? "miss" : "hit"}});
  if (slots_.empty()) {
    traffic_.last_miss = Now();
    co_return Taken{co_await Restore(std::move(volumes)), false};
  }
  const auto best = std::ranges::min_element(slots_, {}, [&](const Slot& slot) {
    return std::pair(slot.expects != interpreter, slot.expects);
  });
  Taken taken{std::move(best->machine), true};
  slots_.erase(best);
  changed_.Notify();
  co_return taken;
}

Task<std::unique_ptr<Machine>> SlotPool::Restore(DriveFiles volumes) {
  const Stopwatch stopwatch;
  std::unique_ptr<Machine> machine = co_await prepared_->Start(folder_, std::move(volumes));
  Metrics().restores.Observe(stopwatch.Elapsed());
  co_return machine;
}

void SlotPool::DropDeadSlots() {
  if (slots_.remove_if([](const Slot& slot) { return slot.machine->exit_status().has_value(); }) >
      0) {
    changed_.Notify();
  }
}

}  // namespace bulkhead
