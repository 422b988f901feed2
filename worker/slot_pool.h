// A worker's ready VMs of one template: restored, rehearsed and paused.
#pragma once

#include <list>

#include "base/clock.h"
#include "base/metrics.h"
#include "worker/template_snapshot.h"

namespace bulkhead {

class SlotPool {
 public:
  struct Taken {
    std::unique_ptr<Machine> machine;
    bool hit = false;
  };

  // VMs keep their files below `folder`. `changed` is notified whenever ready() does.
  SlotPool(const TemplateSnapshot& snapshot, Path folder, Signal& changed)
      : snapshot_(snapshot), folder_(std::move(folder)), changed_(changed) {}

  // Keeps `target()` slots ready, until it is cancelled.
  Task<> Refill();
  void SetTarget(uint32_t target);

  // A slot, or else a VM that is restored now.
  Task<Taken> Take();
  // Destroys a used VM, once that is not in the way of its job's result.
  void Dispose(std::shared_ptr<Machine> machine);

  uint32_t ready() const { return slots_.size(); }
  uint32_t target() const { return target_; }

 private:
  Task<> Fill();
  Task<std::unique_ptr<Machine>> Restore();
  void DropDeadSlots();

  const TemplateSnapshot& snapshot_;
  const Path folder_;
  Signal& changed_;
  uint32_t target_ = 0;
  std::list<std::unique_ptr<Machine>> slots_;
  Signal needed_;
  Time quiet_at_;  // Until then a job has the CPU to itself.
  Time last_miss_;
  TaskSet disposals_;

  Counter takes_{"bulkhead_pool_takes_total", "VMs taken for jobs, by whether a slot was ready."};
  Histogram restores_{"bulkhead_restore_seconds", "Time to restore a VM from its template."};
};

}  // namespace bulkhead
