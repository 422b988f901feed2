// A sandbox's life cycle: one table of state, step and next state. All of this is pure.
#pragma once

#include "base/clock.h"
#include "schemas/sandbox_store.pb.h"

namespace bulkhead {

// Users see the three in the middle as PAUSED.
enum class SandboxState {
  kRunning,
  kPaused,
  kFrozen,     // By the tripwire.
  kDisplaced,  // Its worker stopped or died, and another is to resume it.
  kDeleted,
};

enum class SandboxStep {
  kResume,  // Somebody asks for it.
  kWake,    // Somebody uses it, or it is recovered.
  kPause,
  kFreeze,
  kDisplace,
  kCrash,     // Its VM is lost, so it goes back to its latest snapshot.
  kShutDown,  // The same, by the guest's own doing.
  kRollBack,
  kDelete,
};

SandboxState StateOf(const SandboxRecord& record);
bool Allows(const SandboxRecord& record, SandboxStep step);
// Throws kConflict unless it does.
void RequireStep(const SandboxRecord& record, SandboxStep step);
// The same, and takes the step. A record that then runs needs its worker.
void Apply(SandboxRecord& record, SandboxStep step, const std::string& reason = {},
           WallTime now = WallNow());
SandboxEvent::Type EventOf(SandboxStep step);

bool HasExpired(const Sandbox& sandbox, WallTime now);
// Whether it is to be deleted if it expires while it does not run.
bool ExpiresWhilePaused(const Sandbox& sandbox);

}  // namespace bulkhead
