// How a new sandbox comes to be: from a template, from a snapshot, or as a fork.
#include "api/client/sandbox_client.h"
#include "model/sandbox_spec.h"
#include "model/sandbox_state.h"
#include "templates/catalog.h"
#include "templates/storage_quota.h"
#include "volumes/catalog.h"

namespace bulkhead {
namespace {

SandboxRecord RecordForFork(const Sandbox& parent) {
  SandboxRecord record;
  Sandbox& sandbox = *record.mutable_sandbox() = parent;
  sandbox.set_state(Sandbox::PAUSED);
  sandbox.clear_pause_reason();
  sandbox.clear_recovery();
  sandbox.set_source_snapshot_id(parent.snapshot_id());
  return record;
}

}  // namespace

Task<Sandbox> SandboxClient::Create(const Caller& caller, const SandboxSpec& spec,
                                    Patience patience) {
  const Tenant& tenant = caller.tenant;
  CheckVariables(spec.env());
  const bool repeatable = !spec.idempotency_key().empty();
  const SandboxKey key{tenant, repeatable
                                   ? co_await directory_.IdFor(tenant, spec.idempotency_key())
                                   : SandboxDirectory::RandomId()};
  Draft draft{.record = NewSandboxRecord(key, spec, config_, WallNow()), .ttl_ms = spec.ttl_ms()};
  draft.record.mutable_sandbox()->set_created_by(caller.key_id);
  // A repeated request gets its sandbox even at the quota, or once its template has gone.
  if (repeatable) {
    if (const auto existing = co_await store_.sandboxes.Find(key))
      co_return co_await Repeat(key, existing->value, draft.record, patience);
  }
  if (spec.reboot_after_expiry() && !spec.pause_on_expiry()) {
    Fail(Code::kInvalidArgument,
         R"("rebootAfterExpiry" needs "pauseOnExpiry", or the sandbox is deleted when it expires)");
  }
  co_await TakeOrigin(tenant, spec, draft);
  co_await RequireStorageRoom(store_, tenant);
  if (!draft.source) co_await RequireMountable(store_, tenant, draft.record.sandbox().volumes());
  co_return co_await StoreAndStart(key, std::move(draft), patience);
}

Task<> SandboxClient::TakeOrigin(const Tenant& tenant, const SandboxSpec& spec, Draft& draft) {
  Sandbox& sandbox = *draft.record.mutable_sandbox();
  const PinnedTemplate named = co_await TemplateCatalog(store_).Resolve(tenant, spec.template_());
  if (spec.snapshot_id().empty()) {
    sandbox.set_template_(named.reference.name.str());
    sandbox.set_template_version(named.reference.version);
    if (!named.definition.portable()) sandbox.set_require_microvm(true);
    co_return SetSize(sandbox, SizeOf(spec).Or(SizeOf(named.definition.settings())));
  }

  const SnapshotRecord& source =
      draft.source.emplace(co_await catalog_.Get(tenant, spec.snapshot_id()));
  TakeTemplateOf(source.needs(), sandbox);
  if (!spec.template_().empty() && named.reference.Pinned() != PinnedTemplateOf(sandbox)) {
    Fail(Code::kInvalidArgument,
         "snapshot {} brings its own template, {}, which is not {}; give the snapshot or the "
         "template, but not both",
         spec.snapshot_id(), PinnedTemplateOf(sandbox), named.reference.Pinned());
  }
  sandbox.set_reboot_on_resume(source.snapshot().disk_only());
  if (!sandbox.reboot_on_resume() && TakesReboot(SizeOf(sandbox), SizeOf(spec))) {
    Fail(Code::kInvalidArgument,
         R"(snapshot {} has {}; for other vCPUs or memory, update the copy with "reboot")",
         spec.snapshot_id(), SizeOf(sandbox).ToString());
  }
  CheckDiskChange(source.needs(), spec.disk_mib(), sandbox.reboot_on_resume());
  SetSize(sandbox, SizeOf(spec).Or(SizeOf(sandbox)));
}

// Finishes what the first request with this idempotency key may have left undone.
Task<Sandbox> SandboxClient::Repeat(const SandboxKey& key, const SandboxRecord& existing,
                                    const SandboxRecord& wanted, Patience patience) {
  if (existing.digest() != wanted.digest())
    Fail(Code::kConflict, "sandbox {} was created with this idempotency key and another spec",
         key.id.str());
  co_await directory_.Enter(key);
  co_return existing.generation() == 0 ? co_await Resume(key, /*disk_only=*/false, patience)
                                       : existing.sandbox();
}

// Stores a new sandbox as a paused one, and resumes it. Nothing is stored until there is room.
Task<Sandbox> SandboxClient::StoreAndStart(const SandboxKey& key, Draft draft, Patience patience) {
  const Resumption how{.by_request = true};
  const MachineRequest request =
      RequestForSandbox(key.tenant, draft.record, draft.source ? &*draft.source : nullptr, how);
  Sandbox& drafted = *draft.record.mutable_sandbox();
  std::optional<Claim> claim;
  std::optional<StoredSandbox> stored;
  while (!stored) {
    const auto existing = co_await store_.sandboxes.records(key.tenant).Get(key.id.str());
    if (existing && StateOf(existing->value) != SandboxState::kDeleted)
      co_return co_await Repeat(key, existing->value, draft.record, patience);
    const uint64_t revision = existing ? existing->revision : 0;
    claim = co_await fleet_.ClaimFor(key, revision, request, patience);
    if (!claim) continue;

    *drafted.mutable_created_at() = ToTimestamp(WallNow());
    if (draft.ttl_ms > 0)
      *drafted.mutable_expires_at() = ToTimestamp(WallNow() + draft.ttl_ms * 1ms);
    if (draft.source)
      drafted.set_snapshot_id(
          (co_await catalog_.Copy(key, *draft.source, Snapshot::ORIGIN)).snapshot().id());
    stored = co_await store_.sandboxes.Replace(key, revision, draft.record);
  }

  const auto start = [&]() -> Task<Sandbox> {
    try {
      co_return (co_await fleet_.ResumeOn(*claim, request.size, key, stored->revision, how))
          .sandbox;
    } catch (const Error& error) {
      if (!error.transient()) throw;
    }
    co_return co_await Resume(key, /*disk_only=*/false, patience);
  };
  std::optional<Sandbox> sandbox;
  if (const auto error =
          co_await Failure(All(directory_.Enter(key), StoreResult(start(), sandbox)))) {
    co_await Failure(Delete(key, /*discard_writes=*/true));
    throw Error(*error);
  }
  co_return *sandbox;
}

Task<SandboxList> SandboxClient::Fork(const Caller& caller, const SandboxKey& key,
                                      const ForkRequest& request, Patience patience) {
  constexpr uint32_t kMostForks = 64;
  const uint32_t count = request.has_count() ? request.count() : 1;
  if (count == 0 || count > kMostForks)
    Fail(Code::kInvalidArgument, R"("count" must be from 1 to {})", kMostForks);
  co_await RequireStorageRoom(store_, key.tenant);
  WorkerRequest save = RequestAbout(key);
  save.mutable_snapshot()->set_kind(Snapshot::FORK);
  const auto as_it_is = [](const StoredSandbox& paused) -> Task<WorkerAnswer> {
    co_return AnswerWith(paused->sandbox());
  };
  const Sandbox parent = (co_await Route(key, ToItsWorker(key, save), as_it_is)).reply.sandbox();

  Draft model{.record = RecordForFork(parent)};
  model.record.mutable_sandbox()->set_created_by(caller.key_id);
  if (!parent.snapshot_id().empty()) model.source = co_await catalog_.GetHead(key.tenant, parent);
  // A fork escapes no tripwire.
  *model.record.mutable_egress() = (co_await store_.sandboxes.Get(key))->egress();
  SandboxUpdate own;
  own.set_rotate_token(true);
  *own.mutable_metadata() = request.metadata();
  // The source's time may have run out while it was paused, which harms only the fork.
  if (parent.resume_ttl_ms() > 0 && parent.state() == Sandbox::PAUSED)
    own.set_ttl_ms(parent.resume_ttl_ms());
  if (request.has_ttl_ms()) own.set_ttl_ms(request.ttl_ms());
  model.ttl_ms = own.ttl_ms();

  SandboxList forks;
  std::optional<Error> failure;
  const auto make_one = [&]() -> Task<> {
    const SandboxKey child{key.tenant, SandboxDirectory::RandomId()};
    Draft draft = model;
    draft.record.mutable_sandbox()->set_id(child.id.str());
    try {
      ApplyUpdate(draft.record, key.tenant, own, config_, WallNow());
      Sandbox fork = co_await StoreAndStart(child, std::move(draft), patience);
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
    co_await Failure(Delete({key.tenant, SandboxId(fork.id())}, /*discard_writes=*/true));
  throw Error(*failure);
}

}  // namespace bulkhead
