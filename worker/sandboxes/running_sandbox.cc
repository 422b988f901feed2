#include "worker/sandboxes/running_sandbox.h"

#include "base/defer.h"
#include "base/log.h"
#include "base/text/text.h"
#include "model/egress/policy.h"
#include "model/isolation.h"
#include "model/sandbox_spec.h"
#include "worker/volumes/saving.h"

namespace bulkhead {
namespace {

using enum Backend::Afterwards;

void NoteBoot(Sandbox& sandbox, const Resources& size) {
  SetSize(sandbox, size);
  sandbox.set_reboot_on_resume(false);
}

// For a start that has failed. An outage must not turn a move or a recovery into a pause.
SandboxStep StepBackTo(SandboxState before, const Error& error) {
  if (before == SandboxState::kFrozen) return SandboxStep::kFreeze;
  const bool may_pass = error.transient() || error.code() == Code::kExhausted;
  return before == SandboxState::kDisplaced && may_pass ? SandboxStep::kDisplace
                                                        : SandboxStep::kPause;
}

}  // namespace

void RunningSandbox::Visit::Adapt(JobSpec& spec) const {
  if (spec.require_microvm()) RequireMicroVm(machine->backend().identity().isolation);
  spec.mutable_env()->insert(sandbox.env().begin(), sandbox.env().end());
  (*spec.mutable_env())["BULKHEAD_SANDBOX_ID"] = sandbox.id();
}

Task<Semaphore::Permit> RunningSandbox::Turn() {
  Semaphore::Permit turn = co_await turns_.Acquire();
  if (!machine_) Fail(Code::kUnavailable, "sandbox {} has left this worker", key_.id.str());
  co_return turn;
}

Task<> RunningSandbox::Start(const WorkerRequest& request) {
  const auto turn = co_await turns_.Acquire();
  record_ = co_await context_.store.sandboxes.Get(key_);
  if (record_.revision != request.revision())
    Fail(Code::kUnavailable, "sandbox {} was changed elsewhere", key_.id.str());
  const SandboxState before = StateOf(record_.value);
  const bool is_new = record_->generation() == 0;
  const bool reboots = !sandbox().snapshot_id().empty() &&
                       (request.resume().reboot() || sandbox().reboot_on_resume());

  if (reboots) RequireSavedWrites(sandbox(), "since a reboot would lose them");
  const Resources size = SizeOf(request.size()).Or(DefaultSize(context_.config.worker()));
  const Admission::Reserved reservation = context_.admission.Admit(key_.tenant, size);
  context_.admission.NoteClaim(request.claim());
  co_await Record([&](SandboxRecord& record) {
    Apply(record, request.resume().by_request() ? SandboxStep::kResume : SandboxStep::kWake);
    *record.mutable_worker() = worker_;
    // Nearly always right, which spares a second write.
    if (record.sandbox().vmm().empty())
      record.mutable_sandbox()->set_vmm(
          context_.machines.backends().ForNewMachine().identity().name);
    if (!reboots) NoteBoot(*record.mutable_sandbox(), size);
  });
  if (const auto error = co_await Failure(StartMachine(reservation, reboots))) {
    const std::string reason = Format("it could not be resumed: {}", error->what());
    Abandon(reason);
    co_await Record(
        [&](SandboxRecord& record) { Apply(record, StepBackTo(before, *error), reason); });
    throw Error(*error);
  }
  if (const std::string vmm = machine_->vmm(); vmm != sandbox().vmm())
    co_await Record([&](SandboxRecord& record) { record.mutable_sandbox()->set_vmm(vmm); });
  activity_->last = last_snapshot_ = Now();
  context_.store.sandboxes.Announce(
      key_.tenant, is_new ? SandboxEvent::CREATED : SandboxEvent::RESUMED, record_.value);
}

Task<> RunningSandbox::StartMachine(Admission::Reserved reservation, bool reboot) {
  const Resources size = reservation->size();
  const auto open_volumes = [&] {
    return context_.machines.mounts().Open(key_.tenant, sandbox().volumes());
  };
  if (sandbox().snapshot_id().empty()) {
    machine_ = (co_await context_.machines.FromTemplate(reservation, PinnedTemplateOf(sandbox()),
                                                        size, sandbox().require_microvm(),
                                                        co_await open_volumes()))
                   .machine;
    co_await machine_->Resume();
    co_await WithDeadline(30s, "the guest's first answer", machine_->Prepare());
    co_return co_await ConnectNetwork();
  }
  SnapshotRecord head = co_await context_.catalog.GetHead(key_.tenant, sandbox());
  // A boot leaves its drives blank, so it then gets the latest versions.
  Mounts fresh;
  if (reboot || head.needs().volumes().empty()) fresh = co_await open_volumes();
  if (reboot) {
    head = co_await context_.machines.Reboot(key_, head, size);
    // Until here, a failure leaves it as it was.
    co_await Record([&](SandboxRecord& record) {
      record.mutable_sandbox()->set_snapshot_id(head.snapshot().id());
      NoteBoot(*record.mutable_sandbox(), size);
    });
  }
  machine_ = co_await context_.machines.FromSnapshot(reservation, head, std::move(fresh));
  if (size.disk_mib > head.needs().disk_mib()) co_await machine_->GrowDisk(size.disk_mib);
  co_await ConnectNetwork();
}

// The claim is what kept to the tenant's quota. It falls short if the sandbox has shrunk since.
void RunningSandbox::RequireClaimFor(const Resources& size, const Resources& claimed) const {
  if (!(size - SizeOf(sandbox())).FitsIn(claimed))
    Fail(Code::kUnavailable, "sandbox {} was changed elsewhere", key_.id.str());
}

// By the record's policy. A snapshot holds none, so no restore can bring an old one back.
Task<> RunningSandbox::ConnectNetwork() {
  const bool cut_off =
      record_->egress().has_alert() && record_->egress().alert().action() != Tripwire::ALERT;
  if (!egress::GrantsAnything(sandbox().egress()) || cut_off) co_return;
  auto terms = context_.GatewayTerms(key_.tenant, key_.id.str(), record_->generation(),
                                     sandbox().egress(), &ownership_);
  *terms.attach.mutable_report() = record_->egress();
  const std::shared_ptr<Machine> machine = machine_;  // The sandbox may be abandoned meanwhile.
  co_await machine->AttachEgress(std::move(terms));
}

Task<RunningSandbox::Visit> RunningSandbox::Enter(Access access) {
  // Storing a snapshot can take seconds, and the VM runs meanwhile.
  if (!running_on_ || !machine_) co_await Turn();
  if (machine_->exit_status())
    Fail(Code::kUnavailable, "the VM of sandbox {} has ended", key_.id.str());
  if (access == Access::kLook) co_return Visit{machine_, sandbox()};
  const int programs = access == Access::kProgram ? 1 : 0;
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
  co_await SaveAndLeave(SandboxStep::kPause, "it was asked to");
}

Task<> RunningSandbox::Evacuate(Time deadline) {
  while (activity_->programs > 0 && Now() < deadline) co_await Sleep(20ms);
  const auto turn = co_await turns_.Acquire();
  const auto leave = [this]() -> Task<> {
    if (machine_) co_await SaveAndLeave(SandboxStep::kDisplace, "its worker stopped");
  };
  co_await Retry(leave, deadline - Now());
}

Task<> RunningSandbox::RollBack(const std::string& snapshot_id, Resources claimed) {
  const auto turn = co_await Turn();
  const SnapshotRecord target = co_await context_.catalog.Get(key_.tenant, snapshot_id);
  if (sandbox().require_microvm()) RequireMicroVm(IsolationOf(target.needs()));
  RequireClaimFor(SizeOf(target.needs()), claimed);

  // The present VM goes only once the other one answers. Until then, the two share one reservation,
  // which is large enough for either.
  const Admission::Reserved reservation = machine_->reservation();
  Resources kept = reservation->size();
  const Defer shrink([&] { reservation->Resize(kept); });
  Mounts fresh;
  if (HasBlankDrives(target.needs()))
    fresh = co_await context_.machines.mounts().Open(key_.tenant, sandbox().volumes());
  std::unique_ptr<Machine> restored =
      co_await context_.machines.FromSnapshot(reservation, target, std::move(fresh));
  const SnapshotRecord head = co_await context_.catalog.Copy(key_, target, Snapshot::ROLLBACK);
  co_await Record([&](SandboxRecord& record) {
    Apply(record, SandboxStep::kRollBack);
    record.mutable_sandbox()->set_snapshot_id(head.snapshot().id());
    TakeTemplateOf(head.needs(), *record.mutable_sandbox());
    record.mutable_sandbox()->set_vmm(restored->vmm());
  });
  machine_->Kill("the sandbox was rolled back");
  machine_ = std::move(restored);
  kept = SizeOf(head.needs());
  activity_->last = last_snapshot_ = Now();
  context_.store.sandboxes.Announce(key_.tenant, SandboxEvent::ROLLED_BACK, record_.value);
  co_await ConnectNetwork();
}

Task<> RunningSandbox::Update(const SandboxUpdate& update, Resources claimed) {
  const auto turn = co_await Turn();
  RequireNoShrinking(sandbox().disk_mib(), update.disk_mib());
  const Resources size = Resources{.disk_mib = update.disk_mib()}.Or(SizeOf(sandbox()));
  RequireClaimFor(size, claimed);
  if (size != SizeOf(sandbox())) co_await machine_->GrowDisk(size.disk_mib);

  // Stored first: if we die in between, the sandbox comes back under the new policy.
  co_await Record([&](SandboxRecord& record) {
    ApplyUpdate(record, key_.tenant, update, context_.config, WallNow());
    SetSize(*record.mutable_sandbox(), size);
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

Task<VolumeSaves> RunningSandbox::SaveVolumes() {
  const auto turn = co_await Turn();
  running_on_ = true;
  const Defer done([this] { running_on_ = false; });
  co_return co_await SaveWrites();
}

Task<> RunningSandbox::Delete(bool discard_writes) {
  const auto turn = co_await Turn();
  if (!discard_writes) {
    co_await SaveWrites();
    RequireSavedWrites(sandbox(), kToDiscardWrites);
  }
  co_await Leave(SandboxStep::kDelete, "it was asked to");
}

// What fails stays on its disk, and its record says so.
Task<VolumeSaves> RunningSandbox::SaveWrites() {
  const std::shared_ptr<Machine> machine = machine_;
  // What the tripwire has caught stays in the sandbox, for someone to judge.
  const bool tripped =
      machine->egress() && machine->egress()->report().alert().action() >= Tripwire::FREEZE;
  if (machine->mounts.empty() || tripped) co_return VolumeSaves();
  const VolumeWriter writer{key_.tenant, "sandbox " + key_.id.str()};
  VolumeSaves saves;
  const auto save = [&]() -> Task<> {
    saves = co_await bulkhead::SaveVolumes(context_, *machine, writer);
  };
  // A VM that is suspended sends nothing, and it takes the turn to end that.
  if (!ownership_.valid() || co_await Race(save(), ownership_.WaitForLapse()) != 0)
    Fail(Code::kUnavailable, "this worker's lease has lapsed");
  if (machine->exit_status())
    Fail(Code::kUnavailable, "the VM of sandbox {} has ended", key_.id.str());
  if (Sandbox noted = sandbox(); NoteSaves(noted, saves)) {
    co_await Record([&](SandboxRecord& record) {
      *record.mutable_sandbox()->mutable_volume_saves() = noted.volume_saves();
    });
  }
  co_return saves;
}

Task<SnapshotRecord> RunningSandbox::Save(Snapshot label, Backend::Afterwards afterwards) {
  last_snapshot_ = Now();
  co_await SaveWrites();
  if (label.kind() == Snapshot::MANUAL) RequireSavedWrites(sandbox(), "");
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

Task<> RunningSandbox::SaveAndLeave(SandboxStep step, const std::string& reason) {
  Snapshot label;
  label.set_kind(step == SandboxStep::kFreeze ? Snapshot::FREEZE : Snapshot::PAUSE);
  const SnapshotRecord head = co_await Save(label, kStayPaused);
  co_await Leave(step, reason, [&](SandboxRecord& record) {
    record.mutable_sandbox()->set_snapshot_id(head.snapshot().id());
  });
}

Task<> RunningSandbox::Leave(SandboxStep step, const std::string& reason, const Change& change) {
  co_await Record([&](SandboxRecord& record) {
    if (change) change(record);
    Apply(record, step, reason);
  });
  const std::string what = ToLower(SandboxEvent::Type_Name(EventOf(step)));
  if (const auto machine = std::exchange(machine_, nullptr))
    co_await machine->Stop(Format("the sandbox was {}: {}", what, reason));
  left_.Notify();
  LogInfo("a sandbox left", {{"sandbox", key_.id.str()}, {"event", what}, {"reason", reason}});
  context_.store.sandboxes.Announce(key_.tenant, EventOf(step), record_.value);
  if (step == SandboxStep::kDelete) co_await Failure(context_.catalog.Abandon(key_, WallNow()));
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
