// What a running sandbox does unasked.
#include "base/log.h"
#include "worker/programs/activity.h"
#include "worker/sandboxes/running_sandbox.h"

namespace bulkhead {

// The gateway cuts it off by itself.
Task<> RunningSandbox::SitOutLapses() {
  for (;;) {
    co_await ownership_.WaitForLapse();
    if (const auto machine = machine_) co_await machine->Suspend();
    const auto turn = co_await turns_.Acquire();
    if (!machine_) co_return;
    if (ownership_.valid()) continue;  // Whoever had the turn has written the record.
    co_await machine_->Suspend();      // It may be another VM by now.
    if (const auto error = co_await Failure(Record([](SandboxRecord&) {}))) {
      LogWarning("cannot take a sandbox up again",
                 {{"sandbox", key_.id.str()}, {"error", error->what()}});
      if (machine_) co_await Sleep(1s);
    }
    activity_->last = Now();
  }
}

Task<> RunningSandbox::KeepTimers() {
  for (Duration pause = 100ms;; co_await Within(pause, left_)) {
    const auto turn = co_await turns_.Acquire();
    if (!machine_) co_return;
    const auto error = co_await Failure(AttendToWhatIsDue());
    if (!machine_) co_return;
    if (error)
      LogWarning("cannot tend a sandbox", {{"sandbox", key_.id.str()}, {"error", error->what()}});
    pause = error ? 10s : 100ms;
  }
}

// The guest is asked only while nobody visits it, and four times in an idle timeout.
Task<> RunningSandbox::WatchForWork() {
  const auto timeout = [this] { return sandbox().idle_timeout_ms() * 1ms; };
  std::optional<ActivitySample> before;
  for (Time looked_at;;) {
    co_await Sleep(timeout() > 0ms ? std::clamp<Duration>(timeout() / 16, 20ms, 1s) : 1s);
    const std::shared_ptr<Machine> machine = machine_;
    const bool due = Now() - std::max(activity_->last, looked_at) >= timeout() / 4;
    if (!machine || timeout() == 0ms || activity_->visits > 0 || !due) continue;

    std::optional<ActivitySample> now;
    co_await Within(30s, Failure(StoreResult(SampleActivity(*machine), now)));
    const bool comparable = now && before && before->at >= activity_->last;
    if (comparable && HasWorked(*before, *now)) activity_->last = now->at;
    looked_at = Now();
    // A guest that does not answer is not kept running for that.
    if (comparable || !now) activity_->quiet_until = now ? now->at : Now();
    before = std::move(now);
  }
}

bool RunningSandbox::IsIdle() const {
  const Duration timeout = sandbox().idle_timeout_ms() * 1ms;
  return timeout > 0ms && activity_->visits == 0 &&
         activity_->quiet_until - activity_->last >= timeout;
}

Task<> RunningSandbox::AttendToWhatIsDue() {
  using enum SandboxStep;
  const Alert alert = machine_->egress() ? machine_->egress()->report().alert() : Alert();
  const bool expired = HasExpired(sandbox(), WallNow());
  const Duration snapshot_interval = sandbox().snapshot_interval_ms() * 1ms;
  if (const auto& status = machine_->exit_status(); status && status->ok()) {
    co_await Leave(kShutDown, "its guest shut down");
  } else if (status) {
    LogWarning("a VMM died",
               {{"sandbox", key_.id.str()}, {"last_words", machine_->vm().LastWords()}});
    co_await Leave(kCrash, "its VMM ended with " + status->ToString());
  } else if (alert.action() == Tripwire::FREEZE) {
    co_await SaveAndLeave(kFreeze, "the tripwire froze it: " + alert.cause());
  } else if (alert.action() == Tripwire::TERMINATE) {
    co_await Leave(kDelete, "the tripwire ended it");
  } else if (expired && !sandbox().pause_on_expiry()) {
    co_await SaveWrites();
    co_await (HasUnsavedWrites(sandbox())
                  ? SaveAndLeave(kPause, "it expired with writes to a volume that are not saved")
                  : Leave(kDelete, "it expired"));
  } else if (expired) {
    co_await SaveAndLeave(kPause, "its time to live ran out");
  } else if (IsIdle()) {
    co_await SaveAndLeave(kPause, "it was idle");
  } else if (snapshot_interval > 0ms && Now() - last_snapshot_ >= snapshot_interval) {
    context_.store.reserve.RequireForBlobs();
    Snapshot label;
    label.set_kind(Snapshot::ROLLING);
    co_await SaveAndRunOn(label);
    co_await context_.catalog.Thin(key_, sandbox().snapshot_id(), WallNow());
  }
}

}  // namespace bulkhead
