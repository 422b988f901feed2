#include "snapshots/catalog.h"

#include "base/crypto.h"
#include "base/text/text.h"
#include "snapshots/retention.h"

namespace bulkhead {
namespace {

// An id is "<sandbox>_<random>", and its key "<sandbox>.<random>".
std::string KeyOfSnapshot(std::string id) {
  id.at(id.rfind('_')) = '.';
  return id;
}

void Stamp(Snapshot& snapshot, const SandboxId& sandbox) {
  snapshot.set_id(Format("{}_{}", sandbox.str(), RandomHex(5)));
  snapshot.set_sandbox_id(sandbox.str());
  *snapshot.mutable_created_at() = ToTimestamp(WallNow());
}

[[noreturn]] void FailNoSnapshot(std::string_view id) {
  Fail(Code::kNotFound, "there is no snapshot {}", Quote(id));
}

}  // namespace

Task<> SnapshotCatalog::EnsureIfPresent(const Tenant& tenant) {
  co_await records(tenant).EnsureIfPresent();
  co_await ledger(tenant).EnsureIfPresent();
}

ChunkStore& SnapshotCatalog::chunks(const Tenant& tenant) {
  return chunks_.try_emplace(tenant, blobs_, "packs/" + tenant.str()).first->second;
}

Task<SnapshotRecord> SnapshotCatalog::Commit(const SandboxKey& owner, SnapshotRecord draft,
                                             const Content& content) {
  const Tenant& tenant = owner.tenant;
  const auto read_ledger = [&]() -> Task<PackLedger> {
    const auto found = co_await ledger(tenant).Get(kLedgerKey);
    co_return found ? found->value : PackLedger();
  };
  Stamp(*draft.mutable_snapshot(), owner.id);
  draft.set_pending(true);
  for (;;) {
    const PackLedger before = co_await Retry(read_ledger, 10s);
    co_await chunks(tenant).Refresh();
    ChunkWriter writer(chunks(tenant), {before.condemned().begin(), before.condemned().end()});
    co_await content(writer, draft);
    co_await writer.Flush();
    draft.mutable_snapshot()->set_stored_bytes(draft.snapshot().stored_bytes() +
                                               static_cast<double>(writer.stored_bytes()));
    // A collection that begins from here on finds the record. One that began earlier may have
    // condemned a pack that we relied on, and then we store the content again.
    const uint64_t revision = co_await Write(tenant, draft);
    if ((co_await Retry(read_ledger, 10s)).generation() == before.generation()) break;
    co_await records(tenant).Erase(revision);
  }
  draft.set_pending(false);
  co_await Write(tenant, draft);
  co_return draft;
}

Task<SnapshotRecord> SnapshotCatalog::Copy(const SandboxKey& owner, const SnapshotRecord& source,
                                           Snapshot::Kind kind, std::string name) {
  SnapshotRecord copy = source;
  copy.clear_deleted();
  copy.clear_snapshot();
  Stamp(*copy.mutable_snapshot(), owner.id);
  copy.mutable_snapshot()->set_kind(kind);
  copy.mutable_snapshot()->set_name(std::move(name));
  copy.mutable_snapshot()->set_parent_id(source.snapshot().id());
  const uint64_t revision = co_await Write(owner.tenant, copy);
  // If the source is still there, no collection can have missed both.
  if (co_await Find(owner.tenant, source.snapshot().id())) co_return copy;
  co_await records(owner.tenant).Erase(revision);
  FailNoSnapshot(source.snapshot().id());
}

Task<SnapshotRecord> SnapshotCatalog::Get(const Tenant& tenant, const std::string& id) {
  const std::optional<Stored> found = co_await Find(tenant, id);
  if (!found || found->value.pending() || found->value.deleted()) FailNoSnapshot(id);
  co_return found->value;
}

Task<SnapshotRecord> SnapshotCatalog::GetHead(const Tenant& tenant, const Sandbox& sandbox) {
  const std::optional<Stored> found = co_await Find(tenant, sandbox.snapshot_id());
  if (!found) FailNoSnapshot(sandbox.snapshot_id());
  co_return found->value;
}

Task<std::vector<SnapshotCatalog::Stored>> SnapshotCatalog::List(
    const Tenant& tenant, const std::optional<SandboxId>& sandbox) {
  // One that is rewritten as we read comes twice, and the later counts.
  std::map<std::pair<WallTime, std::string>, Stored> by_age;
  for (Stored& stored : co_await records(tenant).After(0, sandbox ? sandbox->str() + ".*" : ">")) {
    const Snapshot& snapshot = stored->snapshot();
    by_age.insert_or_assign({FromTimestamp(snapshot.created_at()), snapshot.id()}, stored);
  }
  std::vector<Stored> all;
  all.reserve(by_age.size());
  for (auto& [age, stored] : by_age) all.push_back(std::move(stored));
  co_return all;
}

Task<Snapshot> SnapshotCatalog::Delete(const Tenant& tenant, const std::string& id) {
  for (;;) {
    std::optional<Stored> found = co_await Find(tenant, id);
    if (!found || found->value.pending() || found->value.deleted()) FailNoSnapshot(id);
    found->value.set_deleted(true);
    const auto error =
        co_await Failure(records(tenant).Put(KeyOfSnapshot(id), found->value, found->revision));
    if (!error) co_return found->value.snapshot();
    if (error->code() != Code::kConflict) throw Error(*error);
  }
}

Task<> SnapshotCatalog::Thin(const SandboxKey& owner, const std::string& head, WallTime now) {
  std::vector<Stored> all = co_await List(owner.tenant, owner.id);
  std::vector<SnapshotRecord> values(all.size());
  std::ranges::transform(all, values.begin(), &Stored::value);
  // Without its head in the list, the caller's view is stale.
  if (std::ranges::none_of(values, [&](const auto& each) { return each.snapshot().id() == head; }))
    co_return;
  co_await Remove(owner.tenant, std::move(all), Expired(values, head, now));
}

Task<> SnapshotCatalog::Abandon(const SandboxKey& owner, WallTime limit) {
  std::vector<Stored> all = co_await List(owner.tenant, owner.id);
  std::set<std::string> ids;
  for (const Stored& stored : all) {
    const bool old = FromTimestamp(stored->snapshot().created_at()) <= limit;
    if (stored->deleted() || (old && !IsKeptOnPurpose(stored.value)))
      ids.insert(stored->snapshot().id());
  }
  co_await Remove(owner.tenant, std::move(all), ids);
}

Task<std::optional<SnapshotCatalog::Stored>> SnapshotCatalog::Find(const Tenant& tenant,
                                                                   const std::string& id) {
  if (!IsName(id, 128) || id.find('_') == id.npos || id.starts_with('_') || id.ends_with('_'))
    co_return std::nullopt;
  co_return co_await records(tenant).Get(KeyOfSnapshot(id));
}

Task<uint64_t> SnapshotCatalog::Write(const Tenant& tenant, const SnapshotRecord& record) {
  Bucket<SnapshotRecord> bucket = records(tenant);
  const std::string key = KeyOfSnapshot(record.snapshot().id());
  co_return co_await Retry([&] { return bucket.Put(key, record); }, 10s);
}

// The children of what is removed move up to its parent, so that the history stays one tree.
Task<> SnapshotCatalog::Remove(const Tenant& tenant, std::vector<Stored> all,
                               const std::set<std::string>& ids) {
  std::map<std::string, std::string> heirs;
  for (Stored& stored : all) {
    Snapshot& snapshot = *stored.value.mutable_snapshot();
    const auto heir = heirs.find(snapshot.parent_id());
    if (heir != heirs.end()) snapshot.set_parent_id(heir->second);
    if (ids.contains(snapshot.id())) {
      heirs[snapshot.id()] = snapshot.parent_id();
      co_await records(tenant).Erase(stored.revision);
    } else if (heir != heirs.end()) {
      co_await Failure(
          records(tenant).Put(KeyOfSnapshot(snapshot.id()), stored.value, stored.revision));
    }
  }
}

}  // namespace bulkhead
