#include "snapshots/catalog.h"

#include "base/crypto.h"
#include "base/text/text.h"
#include "snapshots/pack_store.h"
#include "snapshots/retention.h"

namespace bulkhead {
namespace {

// An id is "<sandbox>_<random>", and its key "<sandbox>.<random>".
std::string KeyOfSnapshot(std::string id) {
  id.at(id.rfind('_')) = '.';
  return id;
}

[[noreturn]] void FailNoSnapshot(std::string_view id) {
  Fail(Code::kNotFound, "there is no snapshot {}", Quote(id));
}

// What `keep` makes of each record, if anything, oldest first.
template <class T>
Task<std::vector<T>> ReadByAge(Bucket<SnapshotRecord> records, std::optional<SandboxId> sandbox,
                               std::function<std::optional<T>(SnapshotCatalog::Stored)> keep) {
  // One that is rewritten as we read comes twice, and the later counts.
  std::map<std::pair<WallTime, std::string>, std::optional<T>> by_age;
  const std::string keys = sandbox ? sandbox->str() + ".*" : ">";
  for (uint64_t revision = 0; auto stored = co_await records.Next(revision, keys);) {
    revision = stored->revision;
    const Snapshot& snapshot = stored->value.snapshot();
    std::optional<T>& kept = by_age[{FromTimestamp(snapshot.created_at()), snapshot.id()}];
    kept = keep(std::move(*stored));
  }
  std::vector<T> all;
  for (auto& [age, kept] : by_age) {
    if (kept) all.push_back(std::move(*kept));
  }
  co_return all;
}

}  // namespace

std::string OwnerOfSnapshot(const std::string& id) { return id.substr(0, id.rfind('_')); }

Task<> SnapshotCatalog::EnsureIfPresent(const Tenant& tenant) {
  co_await records(tenant).EnsureIfPresent();
  co_await PackStore(store_, tenant).EnsureIfPresent();
  co_await store_.volumes(tenant).EnsureIfPresent();
}

void SnapshotCatalog::Stamp(Snapshot& snapshot, const SandboxId& owner) {
  snapshot.set_id(Format("{}_{}", owner.str(), RandomHex(5)));
  snapshot.set_sandbox_id(owner.str());
  *snapshot.mutable_created_at() = ToTimestamp(WallNow());
}

Task<SnapshotCatalog::Stored> SnapshotCatalog::Write(const Tenant& tenant, SnapshotRecord record) {
  Bucket<SnapshotRecord> bucket = records(tenant);
  const std::string key = KeyOfSnapshot(record.snapshot().id());
  const uint64_t revision = co_await Retry([&] { return bucket.Put(key, record); }, 10s);
  co_return Stored{std::move(record), revision};
}

Task<std::optional<SnapshotCatalog::Stored>> SnapshotCatalog::Replace(const Tenant& tenant,
                                                                      uint64_t known,
                                                                      SnapshotRecord record) {
  Bucket<SnapshotRecord> bucket = records(tenant);
  const std::string key = KeyOfSnapshot(record.snapshot().id());
  if (const auto revision = co_await Retry([&] { return bucket.TryPut(key, record, known); }, 10s))
    co_return Stored{std::move(record), *revision};
  // The conflict may be with our own write, whose reply was lost.
  record.set_format(kStoreFormat);
  auto present = co_await Retry([&] { return bucket.Get(key); }, 10s);
  if (present && ToCanonicalBinary(present->value) == ToCanonicalBinary(record)) co_return present;
  co_return std::nullopt;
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
  co_return (co_await ShareContent(owner.tenant, source, std::move(copy))).value;
}

// If the source is still there and as it was, no collection can have missed both.
Task<SnapshotCatalog::Stored> SnapshotCatalog::ShareContent(const Tenant& tenant,
                                                            SnapshotRecord source,
                                                            SnapshotRecord copy) {
  for (;;) {
    const Stored stored = co_await Write(tenant, copy);
    const auto present = co_await Retry([&] { return Find(tenant, source.snapshot().id()); }, 10s);
    if (!present) {
      co_await Erase(tenant, stored);
      FailNoSnapshot(source.snapshot().id());
    }
    if (present->value.has_content() == copy.has_content()) co_return stored;
    *copy.mutable_content() = present->value.content();  // It was migrated meanwhile.
  }
}

Task<SnapshotRecord> SnapshotCatalog::Get(const Tenant& tenant, const std::string& id) {
  const std::optional<Stored> found = co_await Find(tenant, id);
  if (!found || !IsVisible(found->value)) FailNoSnapshot(id);
  co_return found->value;
}

Task<SnapshotRecord> SnapshotCatalog::GetHead(const Tenant& tenant, const Sandbox& sandbox) {
  const std::optional<Stored> found = co_await Find(tenant, sandbox.snapshot_id());
  if (!found) FailNoSnapshot(sandbox.snapshot_id());
  co_return found->value;
}

Task<std::vector<SnapshotCatalog::Stored>> SnapshotCatalog::List(
    const Tenant& tenant, const std::optional<SandboxId>& sandbox) {
  return ReadByAge<Stored>(records(tenant), sandbox, [](Stored stored) { return stored; });
}

Task<std::vector<Snapshot>> SnapshotCatalog::ListVisible(const Tenant& tenant,
                                                         const std::optional<SandboxId>& sandbox) {
  return ReadByAge<Snapshot>(records(tenant), sandbox, [](const Stored& stored) {
    return IsVisible(stored.value) ? std::optional(stored->snapshot()) : std::nullopt;
  });
}

Task<std::vector<Snapshot>> SnapshotCatalog::ListManual(const SandboxKey& owner) {
  std::vector<Snapshot> manual = co_await ListVisible(owner.tenant, owner.id);
  std::erase_if(manual, [](const Snapshot& each) { return each.kind() != Snapshot::MANUAL; });
  co_return manual;
}

Task<Snapshot> SnapshotCatalog::Delete(const Tenant& tenant, const std::string& id) {
  for (;;) {
    std::optional<Stored> found = co_await Find(tenant, id);
    if (!found || !IsVisible(found->value)) FailNoSnapshot(id);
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
    } else if (heir != heirs.end() && !stored->pending()) {  // Only its writer changes that.
      co_await Failure(
          records(tenant).Put(KeyOfSnapshot(snapshot.id()), stored.value, stored.revision));
    }
  }
}

}  // namespace bulkhead
