#include "api/client/sandbox_client.h"

#include <google/protobuf/util/message_differencer.h>

#include "base/async/offload.h"
#include "model/quota.h"
#include "model/sandbox_spec.h"
#include "model/sandbox_state.h"
#include "model/volume_spec.h"
#include "templates/storage_quota.h"

namespace bulkhead {

Task<Sandbox> SandboxClient::Get(const SandboxKey& key) {
  co_return (co_await store_.sandboxes.GetCurrent(key))->sandbox();
}

std::shared_ptr<SandboxClient::Indexes> SandboxClient::IndexesOf(const Tenant& tenant) {
  std::shared_ptr<Indexes>& indexes = indexes_[tenant];
  if (!indexes) indexes = std::make_shared<Indexes>(store_, tenant);
  return indexes;
}

Task<SandboxList> SandboxClient::List(const Tenant& tenant, const SandboxQuery& query) {
  co_return co_await IndexesOf(tenant)->sandboxes.List(query);
}

Task<SnapshotPage> SandboxClient::ListManualSnapshots(const Tenant& tenant, SnapshotQuery query) {
  co_return co_await IndexesOf(tenant)->snapshots.List(std::move(query));
}

Task<Sandbox> SandboxClient::Update(const SandboxKey& key, SandboxUpdate update) {
  if (!update.egress_fields().empty()) {
    if (!google::protobuf::util::MessageDifferencer::Equivalent(UpdatedPolicy({}, update),
                                                                update.egress()))
      Fail(Code::kInvalidArgument, R"("egress" sets a field that "egressFields" does not list)");
    update.mutable_egress();  // Fields that are only cleared are a new policy too.
  }
  if (update.reboot() || SizeOf(update) != Resources()) co_await CheckResizing(key, update);
  if (update.reboot()) {
    // The rest comes first, so that nothing boots under a policy that is being replaced.
    SandboxUpdate rest = update;
    rest.set_reboot(false);
    SetSize(rest, {});
    if (rest.ByteSizeLong() > 0) co_await Update(key, rest);
    co_return co_await Reboot(key, SizeOf(update));
  }

  WorkerRequest request = RequestAbout(key);
  *request.mutable_update() = update;
  const auto rewrite = [&](const StoredSandbox& paused) -> Task<WorkerAnswer> {
    if (update.disk_mib() > 0 && !paused->sandbox().snapshot_id().empty())
      CheckDiskChange((co_await catalog_.GetHead(key.tenant, paused->sandbox())).needs(),
                      update.disk_mib(), paused->sandbox().reboot_on_resume());
    co_return co_await Rewrite(key, paused, SandboxEvent::UPDATED, [&](SandboxRecord& record) {
      ApplyUpdate(record, key.tenant, update, config_, WallNow());
      if (update.disk_mib() > 0) record.mutable_sandbox()->set_disk_mib(update.disk_mib());
    });
  };
  Sandbox updated =
      (co_await Route(key, ToItsWorker(key, request, {.disk_mib = update.disk_mib()}), rewrite))
          .reply.sandbox();
  if (update.rotate_token()) co_await directory_.Enter(key);
  co_return updated;
}

// Before anything is done, so that what is refused changes nothing.
Task<> SandboxClient::CheckResizing(const SandboxKey& key, const SandboxUpdate& update) {
  CheckSize(SizeOf(update));
  SandboxRecord trial = (co_await store_.sandboxes.GetCurrent(key)).value;
  ApplyUpdate(trial, key.tenant, update, config_, WallNow());
  const Resources present = SizeOf(trial.sandbox());
  if (StateOf(trial) == SandboxState::kRunning)
    RequireNoShrinking(present.disk_mib, update.disk_mib());
  if (!update.reboot() && TakesReboot(present, SizeOf(update))) {
    Fail(
        Code::kConflict,
        R"(other vCPUs or memory take a reboot, which keeps the sandbox's files but ends its processes; add "reboot": true, or --reboot)");
  }
  const Resources size = SizeOf(update).Or(present);
  RequireWithinQuota(store_.quotas.Of(key.tenant), size);
  co_await fleet_.placement().RequirePossible(size);
}

// By way of a pause, so that it can move to a worker with room, or else go on as it was.
Task<Sandbox> SandboxClient::Reboot(const SandboxKey& key, Resources size) {
  bool was_running = false;
  const auto boot = [&](const StoredSandbox& paused) -> Task<WorkerAnswer> {
    co_return AnswerWith(
        (co_await fleet_.Resume(key, paused, {.by_request = true, .reboot = true, .size = size}))
            .sandbox);
  };
  const auto pause_first = [&](const StoredSandbox&) -> Task<WorkerAnswer> {
    was_running = true;
    co_await Pause(key);
    const StoredSandbox paused = co_await store_.sandboxes.GetCurrent(key);
    if (paused->has_worker())
      Fail(Code::kUnavailable, "sandbox {} is woken as soon as it is paused", key.id.str());
    co_return co_await boot(paused);
  };
  std::optional<WorkerAnswer> answer;
  const auto error = co_await Failure(StoreResult(Route(key, pause_first, boot), answer));
  if (!error) co_return answer->reply.sandbox();
  if (was_running) co_await Failure(Resume(key));
  throw Error(*error);
}

Task<Sandbox> SandboxClient::Delete(const SandboxKey& key, bool discard_writes) {
  WorkerRequest request = RequestAbout(key);
  request.set_remove(true);
  request.set_discard_writes(discard_writes);
  const auto remove = [&](const StoredSandbox& paused) -> Task<WorkerAnswer> {
    if (!discard_writes) RequireSavedWrites(paused->sandbox(), kToDiscardWrites);
    WorkerAnswer answer =
        co_await Rewrite(key, paused, SandboxEvent::DELETED,
                         [](SandboxRecord& record) { Apply(record, SandboxStep::kDelete); });
    co_await Failure(catalog_.Abandon(key, WallNow()));  // Or else the next sweep does.
    co_return answer;
  };
  co_return (co_await Route(key, ToItsWorker(key, request), remove)).reply.sandbox();
}

Task<Sandbox> SandboxClient::SaveVolumes(const SandboxKey& key) {
  WorkerRequest request = RequestAbout(key);
  request.set_save_volumes(true);
  const auto wake_if_need_be = [&](const StoredSandbox& paused) -> Task<WorkerAnswer> {
    co_return HasUnsavedWrites(paused->sandbox()) ? co_await WakeAndSend(key, request)
                                                  : AnswerWith(paused->sandbox());
  };
  co_return (co_await Route(key, ToItsWorker(key, request), wake_if_need_be)).reply.sandbox();
}

Task<Sandbox> SandboxClient::Pause(const SandboxKey& key) {
  WorkerRequest request = RequestAbout(key);
  request.set_pause(true);
  const auto stay = [&](const StoredSandbox& paused) -> Task<WorkerAnswer> {
    if (StateOf(paused.value) != SandboxState::kDisplaced) co_return AnswerWith(paused->sandbox());
    co_return co_await Rewrite(key, paused, SandboxEvent::PAUSED, [](SandboxRecord& record) {
      Apply(record, SandboxStep::kPause, "it was asked to");
    });
  };
  co_return (co_await Route(key, ToItsWorker(key, request), stay)).reply.sandbox();
}

Task<Sandbox> SandboxClient::Resume(const SandboxKey& key, bool disk_only, Patience patience) {
  // Its record says that it runs from the moment that a worker begins to start it.
  const auto await_start = [&](const StoredSandbox& running) -> Task<WorkerAnswer> {
    if (disk_only)
      Fail(Code::kConflict, "sandbox {} is running; pause it before booting it from its disk",
           key.id.str());
    WorkerRequest request = RequestAbout(key);
    request.set_guest(true);
    co_return co_await fleet_.links().Send(running->worker(), request);
  };
  const auto resume = [&](const StoredSandbox& paused) -> Task<WorkerAnswer> {
    co_return AnswerWith(
        (co_await fleet_.Resume(key, paused, {.by_request = true, .reboot = disk_only}, patience))
            .sandbox);
  };
  co_return (co_await Route(key, await_start, resume, patience)).reply.sandbox();
}

Task<Snapshot> SandboxClient::TakeSnapshot(const SandboxKey& key, const std::string& name,
                                           bool disk_only) {
  if (name.size() > 200)
    Fail(Code::kInvalidArgument, "a snapshot's name is at most 200 bytes long");
  co_await RequireStorageRoom(store_, key.tenant);
  WorkerRequest request = RequestAbout(key);
  request.mutable_snapshot()->set_kind(Snapshot::MANUAL);
  request.mutable_snapshot()->set_name(name);
  request.mutable_snapshot()->set_disk_only(disk_only);
  const auto copy_head = [&](const StoredSandbox& paused) -> Task<WorkerAnswer> {
    if (paused->sandbox().snapshot_id().empty())
      Fail(Code::kConflict, "sandbox {} has no state yet; resume it first", key.id.str());
    if (disk_only || paused->sandbox().reboot_on_resume())
      Fail(Code::kConflict, "a snapshot of the disk alone needs sandbox {} to be running",
           key.id.str());
    const SnapshotRecord head = co_await catalog_.GetHead(key.tenant, paused->sandbox());
    WorkerAnswer answer;
    *answer.reply.mutable_snapshot() =
        (co_await catalog_.Copy(key, head, Snapshot::MANUAL, name)).snapshot();
    co_return answer;
  };
  co_return (co_await Route(key, ToItsWorker(key, request), copy_head)).reply.snapshot();
}

Task<Sandbox> SandboxClient::RollBack(const SandboxKey& key, const std::string& snapshot_id) {
  if (snapshot_id.empty()) Fail(Code::kInvalidArgument, R"(a rollback needs "snapshotId")");
  const SnapshotRecord target =
      co_await Retry([&] { return catalog_.Get(key.tenant, snapshot_id); }, Leases::kTerm);
  WorkerRequest request = RequestAbout(key);
  request.set_rollback(snapshot_id);
  const auto move_head = [&](const StoredSandbox& paused) -> Task<WorkerAnswer> {
    const SnapshotRecord head = co_await catalog_.Copy(
        key, co_await catalog_.Get(key.tenant, snapshot_id), Snapshot::ROLLBACK);
    co_return co_await Rewrite(key, paused, SandboxEvent::ROLLED_BACK, [&](SandboxRecord& record) {
      Apply(record, SandboxStep::kRollBack);
      record.mutable_sandbox()->set_snapshot_id(head.snapshot().id());
      TakeTemplateOf(head.needs(), *record.mutable_sandbox());
    });
  };
  co_return (co_await Route(key, ToItsWorker(key, request, SizeOf(target.needs())), move_head))
      .reply.sandbox();
}

Task<std::unique_ptr<MessageStream>> SandboxClient::Exec(const SandboxKey& key, JobSpec spec) {
  if (spec.has_webhook() || !spec.idempotency_key().empty() || !spec.id().empty()) {
    Fail(Code::kInvalidArgument,
         R"(an exec has no id, key or webhook; for those, submit a job with "sandboxId")");
  }
  if (spec.stream_stdin())
    Fail(Code::kInvalidArgument, R"(an exec cannot have "streamStdin"; start a process)");
  if (spec.max_attempts() > 1) {
    Fail(Code::kInvalidArgument,
         R"(an exec is tried once; for "maxAttempts", submit a job with "sandboxId")");
  }
  if (!spec.sandbox_id().empty() && spec.sandbox_id() != key.id.str())
    Fail(Code::kInvalidArgument, R"("sandboxId" names another sandbox than the path does)");
  spec.set_sandbox_id(key.id.str());
  const CheckedSpec checked = co_await store_.jobs.Check(key.tenant, std::move(spec));
  WorkerRequest request = RequestAbout(key);
  request.set_exec(true);
  request.set_buffer_mib(checked.size.buffer_mib);
  // The spec follows the worker's reply, so that starting over never runs it twice.
  WorkerAnswer worker = co_await WakeAndSend(key, request);
  co_await worker.stream->Send(checked.spec);
  co_return std::move(worker.stream);
}

Task<WorkerAnswer> SandboxClient::ReachAgent(const SandboxKey& key, Approach approach) {
  WorkerRequest request = RequestAbout(key);
  request.set_guest(true);
  if (approach == Approach::kUse) co_return co_await WakeAndSend(key, request);
  request.set_only_looks(true);
  const auto refuse = [&](const StoredSandbox&) -> Task<WorkerAnswer> {
    Fail(Code::kConflict, "sandbox {} is paused", key.id.str());
  };
  co_return co_await Route(key, ToItsWorker(key, request), refuse);
}

Task<WorkerAnswer> SandboxClient::ReachAgentOfSnapshot(const SandboxKey& key,
                                                       const std::string& snapshot_id) {
  Sandbox by_id;
  by_id.set_snapshot_id(snapshot_id);
  const MachineRequest copy =
      RequestForSnapshot(key.tenant, co_await catalog_.GetHead(key.tenant, by_id));
  const auto inspect = [&](const StoredSandbox& record) -> Task<WorkerAnswer> {
    const Claim claim = co_await fleet_.RequireClaim(key, record.revision, copy);
    WorkerRequest request = RequestAbout(key);
    request.set_inspect(snapshot_id);
    request.set_claim(claim.id);
    co_return co_await fleet_.links().Send(claim.worker, request);
  };
  co_return co_await Route(key, inspect, inspect);
}

}  // namespace bulkhead
