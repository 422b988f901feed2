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
  std::unique_ptr<Machine> machine = co_await Restore();
  const bool jobs_are_waiting = Now() - traffic_.last_miss < 500ms;
  if (!jobs_are_waiting) co_await prepared_->Rehearse(*machine);
  co_await machine->Pause();
  slots_.push_back(std::move(machine));
  changed_.Notify();
}

void SlotPool::SetTarget(uint32_t target) {
  while (ready() > target) slots_.pop_back();
  if (std::exchange(target_, target) != target) traffic_.changed.Notify();
}

Task<SlotPool::Taken> SlotPool::Take(DriveFiles volumes) {
  DropDeadSlots();
  sizer_.NoteArrival(Now());
  traffic_.foreground.NoteStart(Now());
  traffic_.changed.Notify();
  Metrics().takes.Add({{"result", slots_.empty() ? "miss" : "hit"}});
  if (slots_.empty()) {
    traffic_.last_miss = Now();
    co_return Taken{co_await Restore(std::move(volumes)), false};
  }
  Taken taken{std::move(slots_.front()), true};
  slots_.pop_front();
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
  if (slots_.remove_if([](const auto& slot) { return slot->exit_status().has_value(); }) > 0) {
    changed_.Notify();
  }
}

}  // namespace bulkhead
