// A worker's ready VMs of one template: restored, rehearsed and paused.
//
// Each is rehearsed for the interpreter of the job whose slot it replaces. So the pool's mix
// follows that of its jobs, and a start of Node is never paid for more often than there are jobs
// for it.
#pragma once

#include <list>

#include "base/clock.h"
#include "warmpool/demand.h"
#include "worker/backends/backend.h"
#include "worker/pool/foreground.h"

namespace bulkhead {

// What all of a worker's pools share.
struct Traffic {
  Foreground foreground;
  Time last_miss;
  Signal changed;
};

class SlotPool {
 public:
  struct Taken {
    std::unique_ptr<Machine> machine;

    bool hit = false;
  };

  // VMs keep their files below `folder`. `changed` is notified whenever ready() does.
  SlotPool(std::shared_ptr<const PreparedTemplate> prepared, Path folder, Traffic& traffic,
           Signal& changed)
      : prepared_(std::move(prepared)),
        folder_(std::move(folder)),
        traffic_(traffic),
        changed_(changed) {}

  // Keeps `target()` slots ready, until it is cancelled.
  Task<> Refill();
  void SetTarget(uint32_t target);

  // A slot, or else a VM that is restored now.
  // With `volumes`, it must have no slots.
  Task<Taken> Take(DriveFiles volumes, Interpreter interpreter);

  uint32_t ready() const { return slots_.size(); }
  uint32_t target() const { return target_; }
  PoolSizer& sizer() { return sizer_; }

 private:
  struct Slot {
    std::unique_ptr<Machine> machine;
    Interpreter expects;
  };

  Task<> Fill();
  Task<std::unique_ptr<Machine>> Restore(DriveFiles volumes = {});
  void DropDeadSlots();

  const std::shared_ptr<const PreparedTemplate> prepared_;
  const Path folder_;
  Traffic& traffic_;
  Signal& changed_;
  PoolSizer sizer_;
  uint32_t target_ = 0;
  std::list<Slot> slots_;
  std::list<Interpreter> to_replace_;  // Of the latest jobs, oldest first.
};

}  // namespace bulkhead
