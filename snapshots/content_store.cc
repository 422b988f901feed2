#include "snapshots/content_store.h"

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/messages.h"
#include "snapshots/migration/migration.h"
#include "snapshots/pages.h"

namespace bulkhead {
namespace {

constexpr std::string_view kHoldPrefix = "hold-";

SandboxId NewHoldOwner() { return SandboxId(Format("{}{}", kHoldPrefix, RandomHex(8))); }

}  // namespace

Task<> OpenSnapshot::Verify() const {
  co_await VerifyPages(*reader, memory());
  co_await VerifyPages(*reader, disk());
}

bool IsHold(const SandboxId& owner) { return owner.str().starts_with(kHoldPrefix); }

Task<SnapshotRecord> ContentStore::Commit(const SandboxKey& owner, SnapshotRecord draft,
                                          const Content& content) {
  SnapshotCatalog::Stored stored = co_await WritePending(owner, std::move(draft), content);
  stored.value.clear_pending();
  stored.value.clear_commit();
  co_return (co_await Replace(owner.tenant, std::move(stored))).value;
}

Task<SnapshotCatalog::Stored> ContentStore::Stage(const Tenant& tenant, SnapshotRecord draft,
                                                  const Content& content) {
  co_return co_await StageFor({tenant, NewHoldOwner()}, std::move(draft), content, [](auto&) {});
}

Task<SnapshotCatalog::Stored> ContentStore::StageFor(
    const SandboxKey& owner, SnapshotRecord draft, const Content& content,
    const std::function<void(SnapshotRecord&)>& complete) {
  SnapshotCatalog::Stored stored = co_await WritePending(owner, std::move(draft), content);
  complete(stored.value);
  co_return co_await Replace(owner.tenant, std::move(stored));
}

// The record comes before its packs, so that a collector that sees them knows to leave them.
Task<SnapshotCatalog::Stored> ContentStore::WritePending(const SandboxKey& owner,
                                                         SnapshotRecord draft,
                                                         const Content& content) {
  const Tenant& tenant = owner.tenant;
  const PackStore tenant_packs = packs(tenant);
  draft.set_pending(true);
  if (draft.content().families().empty()) draft.mutable_content()->add_families(RandomNumber());
  for (;;) {
    std::optional<SecretKey> key;
    std::optional<PackLedger> ledger;
    co_await All(
        StoreResult(Retry([&] { return store_.storage_keys.ForWriting(tenant); }, 10s), key),
        StoreResult(tenant_packs.ReadLedger(), ledger));
    const std::string key_id = Hex(key->id());
    if (!draft.content().key_id().empty() && draft.content().key_id() != key_id)
      Fail(Code::kDataLoss, "the key of the snapshot that it builds on was destroyed");
    if (draft.content().key_id().empty())
      draft.mutable_content()->set_damage_seen(ledger->damaged().count());
    draft.mutable_content()->set_key_id(key_id);
    SnapshotCatalog::Stamp(*draft.mutable_snapshot(), owner.id);
    SnapshotCatalog::Stored pending = co_await catalog_.Write(tenant, draft);

    std::optional<bool> filled;
    const auto error =
        co_await Failure(StoreResult(TryToFill(tenant, pending, *key, *ledger, content), filled));
    if (!error && *filled) co_return pending;
    co_await Failure(catalog_.Erase(tenant, pending));
    if (error) throw Error(*error);
  }
}

// Or they would fill up with what has been collected. That takes a pass over each, so packs wait
// until there are many.
void ContentStore::DropFromCaches(const std::vector<PackId>& withdrawn) {
  constexpr size_t kPacksWorthAPass = 64;
  to_drop_.insert(withdrawn.begin(), withdrawn.end());
  if (to_drop_.size() < kPacksWorthAPass) return;
  nodes_.Forget(to_drop_);
  recent_.Forget(to_drop_);
  to_drop_.clear();
}

// False if it has come to rest on a pack that may be collected.
Task<bool> ContentStore::TryToFill(const Tenant& tenant, SnapshotCatalog::Stored& pending,
                                   const SecretKey& key, const PackLedger& ledger,
                                   const Content& content) {
  SnapshotContent& written = *pending.value.mutable_content();
  written.clear_last_pack();
  pending.value.set_commit(pending.revision);
  DropFromCaches(recent_.CatchUp(tenant, written.key_id(), ledger));
  ChunkReader reader(packs(tenant), key, nodes_);
  // The number is random in case JetStream was restored from a backup, and repeats a revision.
  ChunkWriter writer(reader, recent_,
                     {pending.revision, written.families(0), static_cast<uint32_t>(RandomNumber())},
                     written);
  co_await content(writer, written);
  co_await writer.Flush();
  pending.value.mutable_snapshot()->set_stored_bytes(static_cast<double>(writer.stored_bytes()));
  co_await store_.usage.Add(tenant, writer.stored_bytes());
  if (writer.borrowed().empty()) co_return true;

  // A collection that condemns a pack from here on finds the record.
  const std::set<PackId> borrowed = writer.borrowed();
  pending = co_await Replace(tenant, pending);
  const auto condemned =
      LoggedSince((co_await reader.packs().ReadLedger()).condemned(), ledger.condemned().count());
  co_return condemned&& std::ranges::none_of(
      *condemned, [&](const PackId& pack) { return borrowed.contains(pack); });
}

Task<SnapshotCatalog::Stored> ContentStore::Replace(const Tenant& tenant,
                                                    SnapshotCatalog::Stored pending) {
  if (auto stored = co_await catalog_.Replace(tenant, pending.revision, std::move(pending.value)))
    co_return std::move(*stored);
  Fail(Code::kUnavailable, "it was given up before all of it was stored");
}

Task<OpenSnapshot> ContentStore::Open(const Tenant& tenant, SnapshotRecord record) {
  if (!record.has_content()) {
    const auto turn = co_await migrating_.Acquire();
    record = co_await MigrateSnapshot(*this, tenant, record.snapshot().id());
  }
  const PackStore tenant_packs = packs(tenant);
  std::optional<std::shared_ptr<ChunkReader>> reader;
  std::optional<std::shared_ptr<const void>> hold;
  std::optional<PackLedger> ledger;
  const SnapshotContent& content = record.content();
  const auto check_last_pack = [&]() -> Task<> {
    reader = co_await ReaderOf(tenant, content);
    if (!content.last_pack().empty())
      co_await (*reader)->CheckWholePack(FromBytes<PackId>(content.last_pack()),
                                         content.last_pack_bytes(), content.last_pack_checksum());
  };
  std::optional<std::optional<Error>>
      damage;  // Not thrown at once, which could leave a hold behind.
  co_await All(StoreResult(Hold(tenant, record), hold),
               StoreResult(Failure(check_last_pack()), damage),
               StoreResult(tenant_packs.ReadLedger(), ledger));
  if (*damage) throw Error(**damage);

  OpenSnapshot snapshot{content, *reader, *hold};
  if (IsSuspect(content, *ledger)) co_await snapshot.Verify();
  snapshot.content.set_damage_seen(ledger->damaged().count());
  co_return snapshot;
}

Task<std::optional<SnapshotContent>> ContentStore::BasisFor(const Tenant& tenant,
                                                            SnapshotContent parent) {
  const PackLedger ledger = co_await packs(tenant).ReadLedger();
  if (!parent.key_id().empty() && IsSuspect(parent, ledger)) co_return std::nullopt;
  parent.set_damage_seen(ledger.damaged().count());
  co_return parent;
}

Task<std::shared_ptr<ChunkReader>> ContentStore::ReaderOf(const Tenant& tenant,
                                                          const SnapshotContent& content) {
  const SecretKey key =
      co_await Retry([&] { return store_.storage_keys.ForReading(tenant, content.key_id()); }, 10s);
  co_return std::make_shared<ChunkReader>(packs(tenant), key, nodes_);
}

Task<std::shared_ptr<const void>> ContentStore::Hold(const Tenant& tenant, SnapshotRecord source) {
  SnapshotRecord copy;
  *copy.mutable_content() = source.content();
  *copy.mutable_needs() = source.needs();
  copy.set_pending(true);
  SnapshotCatalog::Stamp(*copy.mutable_snapshot(), NewHoldOwner());
  const auto released = std::make_shared<Event>();
  holds_.Spawn(KeepHold(tenant, co_await catalog_.ShareContent(tenant, source, copy), released));
  co_return std::shared_ptr<const void>(released.get(),
                                        [released](const void*) { released->Set(); });
}

Task<> ContentStore::KeepHold(Tenant tenant, SnapshotCatalog::Stored hold,
                              std::shared_ptr<Event> released) {
  const auto renew = [&]() -> Task<> {
    *hold.value.mutable_snapshot()->mutable_created_at() = ToTimestamp(WallNow());
    hold = co_await catalog_.Write(tenant, hold.value);
  };
  while (!co_await Within(10min, released->Wait())) co_await Failure(renew());
  co_await Failure(Retry([&] { return catalog_.Erase(tenant, hold); }, 1min));
}

}  // namespace bulkhead
