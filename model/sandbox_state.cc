#include "model/sandbox_state.h"

#include <array>
#include <optional>

#include "base/error.h"
#include "base/messages.h"
#include "model/volume_spec.h"

namespace bulkhead {
namespace {

struct Transition {
  SandboxState from;
  SandboxStep step;
  SandboxState to;
};

std::optional<SandboxState> NextState(SandboxState state, SandboxStep step) {
  using enum SandboxState;
  using enum SandboxStep;
  // clang-format off
  static constexpr auto kLifeCycle = std::to_array<Transition>({
      {kRunning,   kPause,    kPaused},
      {kRunning,   kFreeze,   kFrozen},
      {kRunning,   kDisplace, kDisplaced},
      {kRunning,   kCrash,    kDisplaced},
      {kRunning,   kShutDown, kPaused},  // Resumed unasked, it would only shut down again.
      {kRunning,   kRollBack, kRunning},
      {kRunning,   kDelete,   kDeleted},

      {kPaused,    kResume,   kRunning},
      {kPaused,    kWake,     kRunning},
      {kPaused,    kPause,    kPaused},
      {kPaused,    kRollBack, kPaused},
      {kPaused,    kDelete,   kDeleted},

      {kFrozen,    kResume,   kRunning},
      {kFrozen,    kPause,    kFrozen},
      {kFrozen,    kRollBack, kFrozen},
      {kFrozen,    kDelete,   kDeleted},

      {kDisplaced, kResume,   kRunning},
      {kDisplaced, kWake,     kRunning},
      {kDisplaced, kPause,    kPaused},
      {kDisplaced, kRollBack, kDisplaced},
      {kDisplaced, kDelete,   kDeleted},
  });
  // clang-format on
  for (const Transition& transition : kLifeCycle) {
    if (transition.from == state && transition.step == step) return transition.to;
  }
  return std::nullopt;
}

// One that was paused because its time ran out must not be paused again at once.
void RenewTimeToLive(Sandbox& sandbox, bool resumed, WallTime now) {
  const bool ran_out = sandbox.pause_on_expiry() && HasExpired(sandbox, now);
  if (ran_out) sandbox.clear_expires_at();
  if (sandbox.resume_ttl_ms() > 0 && (resumed || ran_out))
    *sandbox.mutable_expires_at() = ToTimestamp(now + sandbox.resume_ttl_ms() * 1ms);
}

void NoteLoss(Sandbox& sandbox, const std::string& cause, WallTime now) {
  Recovery& recovery = *sandbox.mutable_recovery();
  *recovery.mutable_at() = ToTimestamp(now);
  recovery.set_cause(cause);
  recovery.set_snapshot_id(sandbox.snapshot_id());
  recovery.set_count(recovery.count() + 1);
}

void ForgetSecrets(Sandbox& sandbox) {
  sandbox.clear_access_token();
  sandbox.clear_agent_token();
  sandbox.clear_env();
}

}  // namespace

SandboxState StateOf(const SandboxRecord& record) {
  using enum SandboxState;
  const Sandbox& sandbox = record.sandbox();
  if (sandbox.state() == Sandbox::RUNNING) return kRunning;
  if (sandbox.state() == Sandbox::DELETED) return kDeleted;
  if (sandbox.frozen()) return kFrozen;
  return record.resume_wanted() ? kDisplaced : kPaused;
}

bool Allows(const SandboxRecord& record, SandboxStep step) {
  const SandboxState state = StateOf(record);
  if (!NextState(state, step)) return false;
  if (step != SandboxStep::kWake) return true;
  // A reboot ends its processes, so that is never done unasked.
  const Sandbox& sandbox = record.sandbox();
  return !sandbox.reboot_on_resume() &&
         (sandbox.wake_on_use() || state == SandboxState::kDisplaced);
}

void RequireStep(const SandboxRecord& record, SandboxStep step) {
  if (Allows(record, step)) return;
  const Sandbox& sandbox = record.sandbox();
  if (sandbox.state() == Sandbox::PAUSED)
    Fail(Code::kConflict, "sandbox {} is paused ({}); resume it first", sandbox.id(),
         sandbox.pause_reason());
  Fail(Code::kConflict, "sandbox {} is {}", sandbox.id(),
       sandbox.state() == Sandbox::RUNNING ? "running" : "deleted");
}

void Apply(SandboxRecord& record, SandboxStep step, const std::string& reason, WallTime now) {
  using enum SandboxState;
  RequireStep(record, step);
  const SandboxState from = StateOf(record);
  const SandboxState to = NextState(from, step).value_or(from);
  if (to == from && to != kRunning) return;

  Sandbox& sandbox = *record.mutable_sandbox();
  if (to == kRunning) {
    // Neither its first start nor a move to another worker is a resume.
    RenewTimeToLive(sandbox, (from == kPaused || from == kFrozen) && record.generation() > 0, now);
    record.set_generation(record.generation() + 1);
  } else {
    record.clear_worker();
    if (from == kRunning && sandbox.reboot_after_expiry() && HasExpired(sandbox, now) &&
        !HasUnsavedWrites(sandbox))
      sandbox.set_reboot_on_resume(true);
  }
  if (EventOf(step) == SandboxEvent::CRASHED) NoteLoss(sandbox, reason, now);
  if (to == kDeleted) ForgetSecrets(sandbox);

  sandbox.set_state(to == kRunning   ? Sandbox::RUNNING
                    : to == kDeleted ? Sandbox::DELETED
                                     : Sandbox::PAUSED);
  sandbox.set_pause_reason(sandbox.state() == Sandbox::PAUSED ? reason : "");
  sandbox.set_frozen(to == kFrozen);
  record.set_resume_wanted(to == kDisplaced);
}

SandboxEvent::Type EventOf(SandboxStep step) {
  using enum SandboxStep;
  switch (step) {
    case kResume:
    case kWake:
      return SandboxEvent::RESUMED;
    case kPause:
    case kDisplace:
      return SandboxEvent::PAUSED;
    case kFreeze:
      return SandboxEvent::FROZEN;
    case kCrash:
    case kShutDown:
      return SandboxEvent::CRASHED;
    case kRollBack:
      return SandboxEvent::ROLLED_BACK;
    case kDelete:
      break;
  }
  return SandboxEvent::DELETED;
}

bool HasExpired(const Sandbox& sandbox, WallTime now) {
  return sandbox.has_expires_at() && FromTimestamp(sandbox.expires_at()) <= now;
}

bool ExpiresWhilePaused(const Sandbox& sandbox) {
  return sandbox.has_expires_at() && !sandbox.pause_on_expiry() && !sandbox.frozen() &&
         sandbox.resume_ttl_ms() == 0 && !HasUnsavedWrites(sandbox);
}

}  // namespace bulkhead
