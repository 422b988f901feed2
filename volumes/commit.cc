// How a change becomes the next version of a volume.
#include "base/async/combinators.h"
#include "base/crypto.h"
#include "volumes/catalog.h"

namespace bulkhead {

Task<std::optional<VolumeVersion>> VolumeCatalog::Commit(const VolumeKey& key, Change change) {
  if (change.key.empty()) change.key = RandomHex(8);
  if (change.owner.empty()) change.owner = (co_await Get(key))->owner();
  if (change.stamp == 0) change.stamp = RandomNumber();
  if (!change.stage) co_return co_await Apply(key, change, {});

  const Stored staged = co_await Stage(key, change);
  std::optional<VolumeVersion> version;
  const auto apply = [&]() -> Task<> { version = co_await Apply(key, change, staged.value); };
  const std::optional<Error> error = co_await Failure(apply());
  co_await Failure(contents_.catalog().Erase(key.tenant, staged));  // Or else a sweep does.
  if (error) throw Error(*error);
  co_return version;
}

Task<VolumeCatalog::Stored> VolumeCatalog::Stage(const VolumeKey& key, const Change& change) {
  const Version latest = co_await Open(key, 0);
  const PackLedger ledger = co_await contents_.packs(key.tenant).ReadLedger();
  std::set<PackId> damaged;
  for (const std::string& pack : ledger.damaged().latest()) damaged.insert(FromBytes<PackId>(pack));
  SnapshotRecord draft;
  *draft.mutable_content() = latest->content;
  draft.mutable_content()->clear_disk();
  bool begun = false;
  co_return co_await contents_.Stage(
      key.tenant, draft, [&](ChunkWriter& writer, SnapshotContent& content) -> Task<> {
        if (std::exchange(begun, true))
          Fail(Code::kUnavailable, "the store was collected as the files arrived; send them again");
        Stager stager(writer, damaged);
        VolumeTree tree = TreeOf(*latest);
        co_await change.stage(stager, tree);
        content.set_disk(ToField(co_await stager.Finish()));
      });
}

Task<std::optional<VolumeVersion>> VolumeCatalog::Apply(const VolumeKey& key, Change& change,
                                                        const SnapshotRecord& staged) {
  // Writers in one process would only make each other start over.
  std::erase_if(writers_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Semaphore> turns = writers_[change.owner].lock();
  if (!turns) writers_[change.owner] = turns = std::make_shared<Semaphore>(1);
  const Semaphore::Permit turn = co_await turns->Acquire();

  Bucket<VolumeRecord> volumes = store_.volumes(key.tenant);
  for (std::optional<Stored> next;;) {
    StoredVolume volume = co_await Get(key);
    if (volume->owner() != change.owner)
      Fail(Code::kNotFound, "the volume {} was deleted, and another has its name", key.name.str());
    const SnapshotRecord head = co_await Find(key, volume.value, 0);
    // It may be our own, if the reply to that write was lost.
    if (const auto done = co_await FindByKey(key.tenant, head, change)) co_return done->version();
    change.key_after = head.version().version();
    if (next) co_await Failure(contents_.catalog().Erase(key.tenant, *next));

    const Version hold = co_await Open(key.tenant, head, head.content());
    next = co_await WriteVersion({key.tenant, SandboxId(change.owner)}, head, change, staged);
    if (!next) co_return std::nullopt;
    volume.value.set_head(next->value.snapshot().id());
    *volume.value.mutable_volume()->mutable_latest() = next->value.version();
    if (co_await Retry(
            [&] { return volumes.TryPut(key.name.str(), volume.value, volume.revision); }, 10s))
      co_return next->value.version();
  }
}

Task<std::optional<VolumeCatalog::Stored>> VolumeCatalog::WriteVersion(
    const SandboxKey& owner, const SnapshotRecord& parent, const Change& change,
    const SnapshotRecord& staged) {
  const SnapshotRecord& basis = change.restored ? *change.restored : parent;
  SnapshotRecord draft;
  draft.mutable_snapshot()->set_parent_id(parent.snapshot().id());
  draft.set_save_key(change.key);
  draft.set_job_began_at(change.job_began_at);
  *draft.mutable_content() = basis.content();
  for (const uint32_t family : staged.content().families()) {
    if (std::ranges::count(draft.content().families(), family) == 0)
      draft.mutable_content()->add_families(family);
  }

  VolumeVersion version;
  bool changed = true;
  const auto write = [&](ChunkWriter& writer, SnapshotContent& content) -> Task<> {
    version.Clear();
    version.set_version(parent.version().version() + 1);
    version.set_size_bytes(basis.version().size_bytes());
    version.set_entries(basis.version().entries());
    if (change.restored) co_return;
    VolumeEditor editor(writer, FromBytes<ChunkRef>(content.disk()), version, change.stamp);
    co_await editor.Open();
    if (change.edit) co_await change.edit(editor, FromBytes<ChunkRef>(staged.content().disk()));
    changed = editor.changed() || !version.conflicts().empty();
    if (changed) content.set_disk(ToField(co_await editor.Finish()));
  };
  const Stored stored =
      co_await contents_.StageFor(owner, draft, write, [&](SnapshotRecord& record) {
        version.set_cause(change.cause);
        version.set_stored_bytes(record.snapshot().stored_bytes() +
                                 staged.snapshot().stored_bytes());
        *version.mutable_created_at() = record.snapshot().created_at();
        *record.mutable_version() = version;
      });
  if (changed) co_return stored;
  co_await Failure(contents_.catalog().Erase(owner.tenant, stored));
  co_return std::nullopt;
}

Task<std::optional<SnapshotRecord>> VolumeCatalog::FindByKey(const Tenant& tenant,
                                                             SnapshotRecord head,
                                                             const Change& change) {
  while (head.version().version() > change.key_after.value_or(UINT32_MAX)) {
    if (head.save_key() == change.key) co_return head;
    const auto parent = co_await Retry(
        [&] { return contents_.catalog().Find(tenant, head.snapshot().parent_id()); }, 10s);
    if (!parent) break;
    head = parent->value;
  }
  co_return std::nullopt;
}

}  // namespace bulkhead
