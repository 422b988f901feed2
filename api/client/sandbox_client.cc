#include "api/client/sandbox_client.h"

#include <google/protobuf/util/message_differencer.h>

#include "api/client/storage_quota.h"
#include "base/async/offload.h"
#include "base/log.h"
#include "model/quota.h"
#include "model/sandbox_state.h"
#include "templates/sandbox_template.h"
#include "warmpool/search.h"

namespace bulkhead {
namespace {

// Long enough for a dead worker's lease to end.
constexpr Duration kTakeOverPatience = 2 * Leases::kTerm;
constexpr uint32_t kMostForks = 64;
constexpr size_t kLargestPage = 3_MiB;

SandboxOrder OrderFor(const SandboxKey& key, SandboxOrder order = {}) {
  order.set_tenant(key.tenant.str());
  order.set_id(key.id.str());
  return order;
}

SandboxAnswer AnswerOf(const SandboxRecord& record) {
  SandboxAnswer answer;
  *answer.mutable_sandbox() = record.sandbox();
  return answer;
}

bool Matches(const Sandbox& sandbox, const SandboxClient::Query& query) {
  const auto has = [&](const auto& wanted) {
    return sandbox.metadata().contains(wanted.first) &&
           sandbox.metadata().at(wanted.first) == wanted.second;
  };
  return sandbox.state() != Sandbox::DELETED &&
         sandbox.state() == query.state.value_or(sandbox.state()) &&
         std::ranges::all_of(query.metadata, has);
}

}  // namespace

Task<Sandbox> SandboxClient::Create(const Tenant& tenant, const SandboxSpec& spec) {
  CheckVariables(spec.env());
  const bool repeatable = !spec.idempotency_key().empty();
  const SandboxKey key{tenant, repeatable
                                   ? co_await directory_.IdFor(tenant, spec.idempotency_key())
                                   : SandboxDirectory::RandomId()};
  SandboxRecord record = NewSandboxRecord(key, spec, config_, WallNow());
  // A repeated request gets its sandbox even at the quota, or once its template has gone.
  if (repeatable) {
    if (const auto existing = co_await store_.sandboxes.Find(key))
      co_return co_await Repeat(key, existing->value, record);
  }
  if (spec.reboot_after_expiry() && !spec.pause_on_expiry()) {
    Fail(Code::kInvalidArgument,
         R"("rebootAfterExpiry" needs "pauseOnExpiry", or the sandbox is deleted when it expires)");
  }
  const auto source = co_await TakeOrigin(tenant, spec, *record.mutable_sandbox());
  co_await RequireStorageRoom(store_, config_, tenant);
  co_return co_await Establish(key, std::move(record), source ? &*source : nullptr);
}

// Gives the sandbox its template. Returns the snapshot that it starts from, if any.
Task<std::optional<SnapshotRecord>> SandboxClient::TakeOrigin(const Tenant& tenant,
                                                              const SandboxSpec& spec,
                                                              Sandbox& sandbox) {
  const PinnedTemplate named =
      co_await TemplateCatalog(store_.jetstream).Resolve(tenant, spec.template_());
  TakeTemplate(named, config_.worker(), sandbox);
  if (spec.snapshot_id().empty()) co_return std::nullopt;
  SnapshotRecord source = co_await catalog_.Get(tenant, spec.snapshot_id());
  TakeTemplateOf(source.needs(), sandbox);
  if (!spec.template_().empty() && named.reference.Pinned() != PinnedTemplateOf(sandbox)) {
    Fail(Code::kInvalidArgument,
         "snapshot {} brings its own template, {}, which is not {}; give the snapshot or the "
         "template, but not both",
         spec.snapshot_id(), PinnedTemplateOf(sandbox), named.reference.Pinned());
  }
  sandbox.set_reboot_on_resume(source.snapshot().disk_only());
  co_return source;
}

// Finishes what the first request with this idempotency key may have left undone.
Task<Sandbox> SandboxClient::Repeat(const SandboxKey& key, const SandboxRecord& existing,
                                    const SandboxRecord& wanted) {
  if (existing.digest() != wanted.digest()) {
    Fail(Code::kConflict, "sandbox {} was created with this idempotency key and another spec",
         key.id.str());
  }
  co_await directory_.Enter(key);
  co_return existing.generation() == 0 ? co_await Resume(key) : existing.sandbox();
}

// Stores a new sandbox as a paused one, and resumes it.
Task<Sandbox> SandboxClient::Establish(const SandboxKey& key, SandboxRecord record,
                                       const SnapshotRecord* source) {
  for (;;) {
    const auto existing = co_await store_.sandboxes.records(key.tenant).Get(key.id.str());
    if (existing && existing->value.sandbox().state() != Sandbox::DELETED)
      co_return co_await Repeat(key, existing->value, record);
    if (source) {
      record.mutable_sandbox()->set_snapshot_id(
          (co_await catalog_.Copy(key, *source, Snapshot::ORIGIN)).snapshot().id());
    }
    if (co_await store_.sandboxes.Replace(key, existing ? existing->revision : 0, record)) break;
  }
  std::optional<Sandbox> sandbox;
  if (const auto error =
          co_await Failure(All(directory_.Enter(key), StoreResult(Resume(key), sandbox)))) {
    co_await Failure(Delete(key));
    throw Error(*error);
  }
  co_return *sandbox;
}

Task<SandboxList> SandboxClient::Fork(const SandboxKey& key, const ForkRequest& request) {
  const uint32_t count = request.has_count() ? request.count() : 1;
  if (count == 0 || count > kMostForks)
    Fail(Code::kInvalidArgument, R"("count" must be from 1 to {})", kMostForks);
  co_await RequireStorageRoom(store_, config_, key.tenant);
  SandboxOrder order;
  order.mutable_snapshot()->set_kind(Snapshot::FORK);
  const auto as_it_is = [](const StoredSandbox& paused) -> Task<SandboxAnswer> {
    co_return AnswerOf(paused.value);
  };
  Sandbox parent = (co_await Route(key, order, as_it_is)).answer.sandbox();
  std::optional<SnapshotRecord> source;
  if (!parent.snapshot_id().empty()) source = co_await catalog_.GetHead(key.tenant, parent);

  SandboxRecord model;
  *model.mutable_egress() =
      (co_await store_.sandboxes.Get(key))->egress();  // A fork escapes no tripwire.
  parent.clear_recovery();
  parent.set_source_snapshot_id(parent.snapshot_id());
  *parent.mutable_created_at() = ToTimestamp(WallNow());
  *model.mutable_sandbox() = parent;
  MarkPaused(model, "");
  SandboxUpdate own;
  own.set_rotate_token(true);
  *own.mutable_metadata() = request.metadata();
  // The source's time may have run out while it was paused, which harms only the fork.
  if (parent.resume_ttl_ms() > 0 && parent.state() == Sandbox::PAUSED)
    own.set_ttl_ms(parent.resume_ttl_ms());
  if (request.has_ttl_ms()) own.set_ttl_ms(request.ttl_ms());

  SandboxList forks;
  std::optional<Error> failure;
  const auto make_one = [&]() -> Task<> {
    const SandboxKey child{key.tenant, SandboxDirectory::RandomId()};
    SandboxRecord record = model;
    record.mutable_sandbox()->set_id(child.id.str());
    try {
      ApplyUpdate(record, key.tenant, own, config_, WallNow());
      Sandbox fork = co_await Establish(child, std::move(record), source ? &*source : nullptr);
      *forks.add_sandboxes() = std::move(fork);
    } catch (const Error& error) {
      failure = error;
    }
  };
  std::vector<Task<>> making;
  std::generate_n(std::back_inserter(making), count, std::ref(make_one));
  co_await All(std::move(making));
  if (!failure) co_return forks;
  for (const Sandbox& fork : forks.sandboxes())
    co_await Failure(Delete({key.tenant, SandboxId(fork.id())}));
  throw Error(*failure);
}

Task<Sandbox> SandboxClient::Get(const SandboxKey& key) {
  co_return (co_await Settle(key))->sandbox();
}

// By id, because records change too often to page by anything else.
Task<SandboxList> SandboxClient::List(const Tenant& tenant, const Query& query) {
  Bucket<SandboxRecord> records = store_.sandboxes.records(tenant);
  std::vector<std::string> ids = co_await records.Keys();
  std::ranges::sort(ids);
  SandboxList list;
  size_t bytes = 0;
  for (auto id = std::ranges::upper_bound(ids, query.after); id != ids.end(); ++id) {
    const auto record = co_await records.Get(*id);
    if (!record || !Matches(record->value.sandbox(), query)) continue;
    if (std::cmp_equal(list.sandboxes_size(), query.limit) || bytes > kLargestPage) {
      list.set_next_page_token(list.sandboxes().rbegin()->id());
      break;
    }
    bytes += (*list.add_sandboxes() = record->value.sandbox()).SpaceUsedLong();
  }
  co_return list;
}

Task<Sandbox> SandboxClient::Update(const SandboxKey& key, SandboxUpdate update) {
  if (!update.egress_fields().empty()) {
    if (!google::protobuf::util::MessageDifferencer::Equivalent(UpdatedPolicy({}, update),
                                                                update.egress()))
      Fail(Code::kInvalidArgument, R"("egress" sets a field that "egressFields" does not list)");
    // The fields are merged again as the record is written. A worker of 0.1 knows nothing of them,
    // and takes this for the whole policy.
    *update.mutable_egress() = UpdatedPolicy((co_await Get(key)).egress(), update);
  }
  SandboxOrder order;
  *order.mutable_update() = update;
  const std::function<void(SandboxRecord&)> apply = [&](SandboxRecord& record) {
    ApplyUpdate(record, key.tenant, update, config_, WallNow());
  };
  const auto rewrite = [&](const StoredSandbox& paused) {
    return Rewrite(key, paused, SandboxEvent::UPDATED, apply);
  };
  Sandbox updated = (co_await Route(key, order, rewrite)).answer.sandbox();
  if (update.rotate_token()) co_await directory_.Enter(key);
  co_return updated;
}

Task<Sandbox> SandboxClient::Delete(const SandboxKey& key) {
  SandboxOrder order;
  order.set_remove(true);
  const auto remove = [&](const StoredSandbox& paused) -> Task<SandboxAnswer> {
    SandboxAnswer answer = co_await Rewrite(key, paused, SandboxEvent::DELETED, MarkDeleted);
    co_await Failure(catalog_.Abandon(key, WallNow()));  // Or else the next sweep does.
    co_return answer;
  };
  co_return (co_await Route(key, order, remove)).answer.sandbox();
}

Task<Sandbox> SandboxClient::Pause(const SandboxKey& key) {
  SandboxOrder order;
  order.set_pause(true);
  const auto stay = [&](const StoredSandbox& paused) -> Task<SandboxAnswer> {
    if (!paused->resume_wanted()) co_return AnswerOf(paused.value);
    co_return co_await Rewrite(key, paused, SandboxEvent::PAUSED, [](SandboxRecord& record) {
      MarkPaused(record, "it was asked to");
    });
  };
  co_return (co_await Route(key, order, stay)).answer.sandbox();
}

Task<Sandbox> SandboxClient::Resume(const SandboxKey& key, bool disk_only) {
  if (disk_only && (co_await Settle(key))->sandbox().state() == Sandbox::RUNNING) {
    Fail(Code::kConflict, "sandbox {} is running; pause it before booting it from its disk",
         key.id.str());
  }
  SandboxOrder order;
  order.mutable_adopt()->set_by_request(true);
  order.mutable_adopt()->set_disk_only(disk_only);
  co_return (co_await Route(key, order)).answer.sandbox();
}

Task<Snapshot> SandboxClient::TakeSnapshot(const SandboxKey& key, const std::string& name,
                                           bool disk_only) {
  if (name.size() > 200)
    Fail(Code::kInvalidArgument, "a snapshot's name is at most 200 bytes long");
  co_await RequireStorageRoom(store_, config_, key.tenant);
  SandboxOrder order;
  order.mutable_snapshot()->set_kind(Snapshot::MANUAL);
  order.mutable_snapshot()->set_name(name);
  order.mutable_snapshot()->set_disk_only(disk_only);
  const auto copy_head = [&](const StoredSandbox& paused) -> Task<SandboxAnswer> {
    if (paused->sandbox().snapshot_id().empty())
      Fail(Code::kConflict, "sandbox {} has no state yet; resume it first", key.id.str());
    if (disk_only || paused->sandbox().reboot_on_resume())
      Fail(Code::kConflict, "a snapshot of the disk alone needs sandbox {} to be running",
           key.id.str());
    const SnapshotRecord head = co_await catalog_.GetHead(key.tenant, paused->sandbox());
    SandboxAnswer answer;
    *answer.mutable_snapshot() =
        (co_await catalog_.Copy(key, head, Snapshot::MANUAL, name)).snapshot();
    co_return answer;
  };
  co_return (co_await Route(key, order, copy_head)).answer.snapshot();
}

Task<Sandbox> SandboxClient::RollBack(const SandboxKey& key, const std::string& snapshot_id) {
  if (snapshot_id.empty()) Fail(Code::kInvalidArgument, R"(a rollback needs "snapshotId")");
  SandboxOrder order;
  order.set_rollback(snapshot_id);
  const auto move_head = [&](const StoredSandbox& paused) -> Task<SandboxAnswer> {
    const SnapshotRecord head = co_await catalog_.Copy(
        key, co_await catalog_.Get(key.tenant, snapshot_id), Snapshot::ROLLBACK);
    co_return co_await Rewrite(key, paused, SandboxEvent::ROLLED_BACK, [&](SandboxRecord& record) {
      record.mutable_sandbox()->set_snapshot_id(head.snapshot().id());
      TakeTemplateOf(head.needs(), *record.mutable_sandbox());
    });
  };
  co_return (co_await Route(key, order, move_head)).answer.sandbox();
}

Task<> SandboxClient::Recover(const SandboxKey& key) {
  const StoredSandbox record = co_await Settle(key);
  if (!record->resume_wanted()) co_return;
  SandboxOrder order = OrderFor(key);
  order.mutable_adopt();
  co_await SendToAnyWorker(record.value, order);
}

Task<std::unique_ptr<MessageStream>> SandboxClient::Exec(const SandboxKey& key, JobSpec spec) {
  if (spec.has_webhook() || !spec.idempotency_key().empty() || !spec.id().empty()) {
    Fail(Code::kInvalidArgument,
         R"(an exec has no id, key or webhook; for those, submit a job with "sandboxId")");
  }
  if (spec.max_attempts() > 1) {
    Fail(Code::kInvalidArgument,
         R"(an exec is tried once; for "maxAttempts", submit a job with "sandboxId")");
  }
  if (!spec.sandbox_id().empty() && spec.sandbox_id() != key.id.str())
    Fail(Code::kInvalidArgument, R"("sandboxId" names another sandbox than the path does)");
  spec.set_sandbox_id(key.id.str());
  const size_t size = spec.ByteSizeLong();
  const CheckedSpec checked =
      co_await OffloadIfLarge(size, [spec = std::move(spec), limits = config_.jobs()]() mutable {
        return CheckSpec(std::move(spec), limits);
      });
  SandboxOrder order;
  order.set_exec(true);
  // The spec follows the worker's answer, so that starting over never runs it twice.
  WorkerAnswer worker = co_await Route(key, order);
  co_await worker.stream->Send(checked.spec);
  co_return std::move(worker.stream);
}

Task<WorkerAnswer> SandboxClient::ReachAgent(const SandboxKey& key) {
  SandboxOrder order;
  order.set_guest(true);
  co_return co_await Route(key, order);
}

Task<WorkerAnswer> SandboxClient::ReachAgentOfSnapshot(const SandboxKey& key,
                                                       const std::string& snapshot_id) {
  SandboxOrder order = OrderFor(key);
  order.set_inspect(snapshot_id);
  const StoredSandbox record = co_await Settle(key);
  co_return co_await Retry([&] { return SendToAnyWorker(record.value, order); }, kTakeOverPatience);
}

// Without `while_paused`, a paused sandbox is woken for the order.
Task<WorkerAnswer> SandboxClient::Route(const SandboxKey& key, SandboxOrder order,
                                        const WhilePaused& while_paused) {
  order = OrderFor(key, std::move(order));
  const auto attempt = [&]() -> Task<WorkerAnswer> {
    const StoredSandbox record = co_await Settle(key);
    if (record->sandbox().state() == Sandbox::RUNNING) {
      SandboxOrder to_owner = order;
      if (order.has_adopt()) to_owner.set_guest(true);  // Only waits until it really runs.
      co_return co_await links_.Send(record->worker(), to_owner);
    }
    if (while_paused) co_return WorkerAnswer{co_await while_paused(record)};
    if (order.has_adopt() && record->sandbox().reboot_on_resume())
      order.mutable_adopt()->set_disk_only(true);
    if (order.has_adopt()) co_return co_await SendToAnyWorker(record.value, order);
    RequireWakeOnUse(record.value);
    SandboxOrder wake = OrderFor(key);
    wake.mutable_adopt();
    WorkerId worker;
    co_await SendToAnyWorker(record.value, wake, &worker);
    co_return co_await links_.Send(worker, order);
  };
  co_return co_await Retry(attempt, kTakeOverPatience);
}

// The record, after noting the loss of its VM if its worker's lease has ended.
Task<StoredSandbox> SandboxClient::Settle(const SandboxKey& key) {
  for (;;) {
    StoredSandbox record = co_await store_.sandboxes.Get(key);
    if (record->sandbox().state() != Sandbox::RUNNING ||
        co_await store_.leases.IsHeld(record->worker()))
      co_return record;
    SandboxRecord crashed = record.value;
    MarkCrashed(crashed, Format("its worker {} went away", record->worker().name()), WallNow());
    crashed.set_resume_wanted(true);
    if (const auto stored = co_await store_.sandboxes.Replace(key, record.revision, crashed)) {
      LogWarning("a sandbox lost its worker",
                 {{"sandbox", key.id.str()}, {"snapshot", crashed.sandbox().snapshot_id()}});
      store_.sandboxes.Announce(key.tenant, SandboxEvent::CRASHED, crashed);
      co_return *stored;
    }
  }
}

Task<WorkerAnswer> SandboxClient::SendToAnyWorker(const SandboxRecord& record, SandboxOrder order,
                                                  WorkerId* chosen) {
  const Tenant tenant(order.tenant());
  const Sandbox& sandbox = record.sandbox();
  std::optional<SnapshotCatalog::Stored> snapshot;
  if (!order.adopt().disk_only())
    snapshot = co_await catalog_.Find(
        tenant, order.has_inspect() ? order.inspect() : sandbox.snapshot_id());
  Search search(registry_, WantedFor({.tenant = tenant.str(),
                                      .quota = QuotaOf(config_, tenant),
                                      .pinned_template = PinnedTemplateOf(sandbox),
                                      .memory_mib = sandbox.memory_mib(),
                                      .sandbox = order.has_inspect() ? nullptr : &record,
                                      .snapshot = snapshot ? &snapshot->value : nullptr}));
  std::optional<Claim> claim;
  for (const Stopwatch waited; !(claim = co_await search.Try()); co_await Sleep(50ms)) {
    if (search.quota_used_up() && waited.Elapsed() > 2s) {
      const SandboxKey key{tenant, SandboxId(order.id())};
      if (order.has_adopt() && (co_await Get(key)).state() == Sandbox::RUNNING)
        Fail(Code::kUnavailable, "sandbox {} was resumed meanwhile", order.id());
      Fail(Code::kExhausted,
           "the tenant's quota of VMs or memory is used up; pause or delete a sandbox, or wait for "
           "jobs to end");
    }
    if (waited.Elapsed() > 10s)
      Fail(Code::kExhausted,
           "no worker has room for a sandbox; pause or delete some, or add a worker");
  }
  order.set_claim(claim->id);
  if (chosen) *chosen = claim->worker;
  co_return co_await links_.Send(claim->worker, order);
}

Task<SandboxAnswer> SandboxClient::Rewrite(const SandboxKey& key, const StoredSandbox& known,
                                           SandboxEvent::Type event,
                                           const std::function<void(SandboxRecord&)>& change) {
  SandboxRecord record = known.value;
  change(record);
  if (!co_await store_.sandboxes.Replace(key, known.revision, record)) {
    Fail(Code::kUnavailable, "sandbox {} keeps changing", key.id.str());
  }
  store_.sandboxes.Announce(key.tenant, event, record);
  co_return AnswerOf(record);
}

}  // namespace bulkhead
