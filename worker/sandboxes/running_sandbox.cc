#include "worker/sandboxes/running_sandbox.h"

#include "base/defer.h"
#include "base/log.h"
#include "base/text/text.h"
#include "model/egress/policy.h"
#include "model/sandbox_state.h"
#include "templates/sandbox_template.h"

namespace bulkhead {
namespace {

using enum Backend::Afterwards;

Snapshot LabelOf(Snapshot::Kind kind) {
  Snapshot label;
  label.set_kind(kind);
  return label;
}

bool HasPassed(uint32_t milliseconds, Time since) {
  return milliseconds > 0 && Now() - since >= milliseconds * 1ms;
}

}  // namespace

void RunningSandbox::Visit::AddVariablesTo(JobSpec& spec) const {
  spec.mutable_env()->insert(sandbox.env().begin(), sandbox.env().end());
  (*spec.mutable_env())["BULKHEAD_SANDBOX_ID"] = sandbox.id();
}

Task<Semaphore::Permit> RunningSandbox::Turn() {
  Semaphore::Permit turn = co_await turns_.Acquire();
  if (!machine_) Fail(Code::kUnavailable, "sandbox {} has left this worker", key_.id.str());
  co_return turn;
}

Task<> RunningSandbox::MoveIn(const SandboxOrder::Adopt& how) {
  const auto turn = co_await turns_.Acquire();
  record_ = co_await context_.store.sandboxes.Get(key_);
  if (sandbox().state() != Sandbox::PAUSED)
    Fail(Code::kUnavailable, "sandbox {} runs elsewhere", key_.id.str());
  if (!how.by_request()) RequireWakeOnUse(record_.value);
  if (!context_.lease.valid() || !context_.room.Fits(sandbox().memory_mib()))
    Fail(Code::kUnavailable, "the worker {} has no room", worker_.name());
  memory_ = context_.room.Reserve(key_.tenant, sandbox().memory_mib());
  const bool was_frozen = sandbox().frozen();
  const bool was_wanted = record_->resume_wanted();
  const bool is_new = record_->generation() == 0;
  co_await Record([this](SandboxRecord& record) {
    MarkRunning(record, worker_);
    if (record.sandbox().pause_on_expiry() && HasExpired(record.sandbox(), WallNow()))
      record.mutable_sandbox()->clear_expires_at();
  });
  if (const auto error = co_await Failure(StartVm(how.disk_only()))) {
    co_await Leave(SandboxEvent::TYPE_UNSPECIFIED, error->what(), [&](SandboxRecord& record) {
      MarkPaused(record, Format("it could not be resumed: {}", error->what()));
      record.mutable_sandbox()->set_frozen(was_frozen);
      // An outage must not turn a move or a recovery into a pause.
      record.set_resume_wanted(was_wanted && error->transient());
    });
    throw Error(*error);
  }
  activity_->last = last_snapshot_ = Now();
  context_.store.sandboxes.Announce(
      key_.tenant, is_new ? SandboxEvent::CREATED : SandboxEvent::RESUMED, record_.value);
}

Task<> RunningSandbox::StartVm(bool disk_only) {
  if (sandbox().snapshot_id().empty()) {
    machine_ =
        (co_await context_.machines.FromTemplate(key_.tenant, PinnedTemplateOf(sandbox()))).machine;
    co_await machine_->Resume();
    co_await WithDeadline(30s, "the guest's first answer", machine_->Prepare());
  } else {
    SnapshotRecord head = co_await context_.catalog.GetHead(key_.tenant, sandbox());
    if (disk_only) {
      head = co_await context_.machines.backend().Reboot(key_, head, SizeOf(head.needs()));
      co_await Record([&](SandboxRecord& record) {
        record.mutable_sandbox()->set_snapshot_id(head.snapshot().id());
      });
    }
    machine_ = co_await context_.machines.FromSnapshot(key_.tenant, head);
  }
  co_await ConnectNetwork();
}

// By the record's policy. A snapshot holds none, so no restore can bring an old one back.
Task<> RunningSandbox::ConnectNetwork() {
  const bool cut_off =
      record_->egress().has_alert() && record_->egress().alert().action() != Tripwire::ALERT;
  if (!egress::GrantsAnything(sandbox().egress()) || cut_off) co_return;
  auto terms = context_.GatewayTerms(key_.tenant, key_.id.str(), record_->generation(),
                                     sandbox().egress(), &ownership_);
  *terms.attach.mutable_report() = record_->egress();
  co_await machine_->AttachEgress(std::move(terms));
}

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

Task<> RunningSandbox::AttendToWhatIsDue() {
  const Alert alert = machine_->egress() ? machine_->egress()->report().alert() : Alert();
  const bool expired = HasExpired(sandbox(), WallNow());
  if (const auto& status = machine_->exit_status()) {
    const std::string cause =
        status->ok() ? "its guest shut down" : "its VMM ended with " + status->ToString();
    if (!status->ok()) {
      LogWarning("a VMM died",
                 {{"sandbox", key_.id.str()}, {"last_words", machine_->vm().LastWords()}});
    }
    const bool resume_wanted = !status->ok();  // A guest that shuts down would only do so again.
    co_await Leave(SandboxEvent::CRASHED, cause, [&](SandboxRecord& record) {
      MarkCrashed(record, cause, WallNow());
      record.set_resume_wanted(resume_wanted);
    });
  } else if (alert.action() == Tripwire::FREEZE) {
    co_await SaveAndLeave(Snapshot::FREEZE, "the tripwire froze it: " + alert.cause());
  } else if (alert.action() == Tripwire::TERMINATE || (expired && !sandbox().pause_on_expiry())) {
    co_await Leave(SandboxEvent::DELETED, expired ? "it expired" : "the tripwire ended it",
                   MarkDeleted);
  } else if (expired) {
    co_await SaveAndLeave(Snapshot::PAUSE, "its time to live ran out");
  } else if (activity_->visits == 0 && HasPassed(sandbox().idle_timeout_ms(), activity_->last)) {
    co_await SaveAndLeave(Snapshot::PAUSE, "it was idle");
  } else if (HasPassed(sandbox().snapshot_interval_ms(), last_snapshot_)) {
    context_.store.reserve.RequireForBlobs();
    co_await SaveAndRunOn(LabelOf(Snapshot::ROLLING));
    co_await context_.catalog.Thin(key_, sandbox().snapshot_id(), WallNow());
  }
}

Task<RunningSandbox::Visit> RunningSandbox::Enter(Errand errand) {
  // Storing a snapshot can take seconds, and the VM runs meanwhile.
  if (!running_on_ || !machine_) co_await Turn();
  if (machine_->exit_status())
    Fail(Code::kUnavailable, "the VM of sandbox {} has ended", key_.id.str());
  const int programs = errand == Errand::kProgram ? 1 : 0;
  ++activity_->visits;
  activity_->programs += programs;
  const std::shared_ptr<const void> presence(nullptr,
                                             [activity = activity_, programs](const void*) {
                                               --activity->visits;
                                               activity->programs -= programs;
                                               activity->last = Now();
                                             });
  co_return Visit{machine_, sandbox(), presence};
}

Task<Snapshot> RunningSandbox::TakeSnapshot(Snapshot label) {
  const auto turn = co_await Turn();
  activity_->last = Now();
  co_return co_await SaveAndRunOn(std::move(label));
}

Task<> RunningSandbox::Pause() {
  const auto turn = co_await Turn();
  co_await SaveAndLeave(Snapshot::PAUSE, "it was asked to");
}

Task<> RunningSandbox::Evacuate(Time deadline) {
  while (activity_->programs > 0 && Now() < deadline) co_await Sleep(20ms);
  const auto turn = co_await turns_.Acquire();
  const auto leave = [this]() -> Task<> {
    if (machine_)
      co_await SaveAndLeave(Snapshot::PAUSE, "its worker stopped", /*resume_wanted=*/true);
  };
  co_await Retry(leave, deadline - Now());
}

Task<> RunningSandbox::RollBack(const std::string& snapshot_id) {
  const auto turn = co_await Turn();
  // The present VM goes only once the other one answers.
  const SnapshotRecord target = co_await context_.catalog.Get(key_.tenant, snapshot_id);
  std::unique_ptr<Machine> restored = co_await context_.machines.FromSnapshot(key_.tenant, target);
  const SnapshotRecord head = co_await context_.catalog.Copy(key_, target, Snapshot::ROLLBACK);
  co_await Record([&](SandboxRecord& record) {
    MarkRunning(record, worker_);
    record.mutable_sandbox()->set_snapshot_id(head.snapshot().id());
    TakeTemplateOf(head.needs(), *record.mutable_sandbox());
  });
  memory_ = context_.room.Reserve(key_.tenant, head.needs().memory_mib());
  machine_->Kill("the sandbox was rolled back");
  machine_ = std::move(restored);
  activity_->last = last_snapshot_ = Now();
  context_.store.sandboxes.Announce(key_.tenant, SandboxEvent::ROLLED_BACK, record_.value);
  co_await ConnectNetwork();
}

Task<> RunningSandbox::Update(const SandboxUpdate& update) {
  const auto turn = co_await Turn();
  // Stored first: if we die in between, the sandbox comes back under the new policy.
  co_await Record([&](SandboxRecord& record) {
    ApplyUpdate(record, key_.tenant, update, context_.config, WallNow());
  });
  if (update.has_egress()) {
    egress::Attachment* const network = machine_->egress();
    if (!network || network->report().has_alert() ||
        co_await Failure(network->ReplacePolicy(sandbox().egress()))) {
      co_await machine_->DetachEgress();
      co_await ConnectNetwork();
    }
  }
  activity_->last = Now();
  context_.store.sandboxes.Announce(key_.tenant, SandboxEvent::UPDATED, record_.value);
}

Task<> RunningSandbox::Delete() {
  const auto turn = co_await Turn();
  co_await Leave(SandboxEvent::DELETED, "it was asked to", MarkDeleted);
}

Task<SnapshotRecord> RunningSandbox::Save(Snapshot label, Backend::Afterwards afterwards) {
  last_snapshot_ = Now();
  // So that the disk is of use without the memory too. A fork is in more of a hurry.
  if (label.kind() != Snapshot::FORK && label.kind() != Snapshot::FREEZE) {
    guest::Request sync;
    sync.set_sync(true);
    co_await Within(5s, Failure(machine_->Call(sync)));
  }
  if (!ownership_.valid()) Fail(Code::kUnavailable, "this worker's lease has lapsed");
  label.set_parent_id(sandbox().snapshot_id());
  co_return co_await machine_->backend().Save(*machine_, key_, std::move(label), afterwards);
}

Task<Snapshot> RunningSandbox::SaveAndRunOn(Snapshot label) {
  running_on_ = true;
  const Defer done([this] { running_on_ = false; });
  const Snapshot snapshot = (co_await Save(std::move(label), kResume)).snapshot();
  co_await Record(
      [&](SandboxRecord& record) { record.mutable_sandbox()->set_snapshot_id(snapshot.id()); });
  context_.store.sandboxes.Announce(key_.tenant, SandboxEvent::SNAPSHOTTED, record_.value);
  co_return snapshot;
}

Task<> RunningSandbox::SaveAndLeave(Snapshot::Kind kind, const std::string& reason,
                                    bool resume_wanted) {
  const SnapshotRecord head = co_await Save(LabelOf(kind), kStayPaused);
  const bool frozen = kind == Snapshot::FREEZE;
  co_await Leave(frozen ? SandboxEvent::FROZEN : SandboxEvent::PAUSED, reason,
                 [&](SandboxRecord& record) {
                   MarkPaused(record, reason);
                   record.mutable_sandbox()->set_snapshot_id(head.snapshot().id());
                   record.mutable_sandbox()->set_frozen(frozen);
                   record.set_resume_wanted(resume_wanted);
                 });
}

Task<> RunningSandbox::Leave(SandboxEvent::Type event, const std::string& reason,
                             const Change& change) {
  co_await Record(change);
  const std::string what = ToLower(SandboxEvent::Type_Name(event));
  if (const auto machine = std::exchange(machine_, nullptr)) {
    machine->Kill(Format("the sandbox was {}: {}", what, reason));
    co_await Within(5s, machine->vm().Wait());
  }
  memory_.reset();
  left_.Notify();
  if (event == SandboxEvent::TYPE_UNSPECIFIED) co_return;
  LogInfo("a sandbox left", {{"sandbox", key_.id.str()}, {"event", what}, {"reason", reason}});
  context_.store.sandboxes.Announce(key_.tenant, event, record_.value);
  if (event == SandboxEvent::DELETED) co_await Failure(context_.catalog.Abandon(key_, WallNow()));
}

// Waits through an outage. After one, this is what lets the VM run again.
Task<> RunningSandbox::Record(const Change& change) {
  SandboxRecord changed = record_.value;
  if (machine_ && machine_->egress()) *changed.mutable_egress() = machine_->egress()->report();
  change(changed);
  co_await ownership_.Prove(Write(changed));
  if (changed.sandbox().state() != Sandbox::RUNNING) co_return;
  while (!ownership_.valid()) co_await ownership_.Prove(Write(changed));
  if (machine_) co_await machine_->EndSuspension();
}

Task<> RunningSandbox::Write(SandboxRecord record) {
  auto stored = co_await Retry(
      [&] { return context_.store.sandboxes.Replace(key_, record_.revision, record); });
  if (!stored) {
    Abandon("another worker has the sandbox");
    Fail(Code::kUnavailable, "sandbox {} was changed elsewhere", key_.id.str());
  }
  record_ = std::move(*stored);
}

void RunningSandbox::Abandon(const std::string& reason) {
  if (const auto machine = std::exchange(machine_, nullptr)) machine->Kill(reason);
  left_.Notify();
}

}  // namespace bulkhead
