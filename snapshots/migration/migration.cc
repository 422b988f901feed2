#include "snapshots/migration/migration.h"

#include <algorithm>

#include "base/async/combinators.h"
#include "base/log.h"
#include "base/messages.h"
#include "snapshots/migration/old_packs.h"
#include "snapshots/pages.h"

namespace bulkhead {
namespace {

// Each snapshot builds on the one that was migrated before it, so that they go on sharing chunks.
class Migration {
 public:
  Migration(ContentStore& store, const Tenant& tenant) : store_(store), tenant_(tenant) {}

  Task<> Migrate(const std::string& id) {
    auto record = co_await store_.catalog().Find(tenant_, id);
    if (!record || record->value.has_content()) co_return;
    if (!old_) old_.emplace(co_await OldPacks::Open(store_.packs(tenant_).blobs(), tenant_));
    SnapshotRecord draft;
    if (last_) *draft.mutable_content() = last_->value.content();
    const auto staged =
        co_await store_.Stage(tenant_, draft, [&](ChunkWriter& writer, SnapshotContent& content) {
          return Rewrite(record->value, writer, content);
        });
    co_await Finish();
    last_ = staged;

    for (; record && !record->value.has_content();
         record = co_await store_.catalog().Find(tenant_, id)) {
      *record->value.mutable_content() = staged->content();
      record->value.clear_devices_digest();
      record->value.clear_memory_digest();
      record->value.clear_disk_digest();
      co_await store_.catalog().Replace(tenant_, record->revision, record->value);
    }
  }

  Task<> Finish() {
    if (const auto staged = std::exchange(last_, {}))
      co_await Failure(store_.catalog().Erase(tenant_, *staged));
  }

 private:
  Task<> Rewrite(const SnapshotRecord& old, ChunkWriter& writer, SnapshotContent& content) {
    co_await InheritPages(writer, FromBytes<ChunkRef>(content.memory()));
    co_await InheritPages(writer, FromBytes<ChunkRef>(content.disk()));
    content.set_memory(ToField(co_await RewriteTree(old.memory_digest(), writer)));
    content.set_disk(ToField(co_await RewriteTree(old.disk_digest(), writer)));
    content.set_devices(ToField(
        (co_await writer.Add(co_await old_->Read({FromBytes<Digest>(old.devices_digest())})))
            .at(0)));
  }

  Task<ChunkRef> RewriteTree(const std::string& root, ChunkWriter& writer) {
    constexpr size_t kPagesAtOnce = 1024;
    const std::vector<OldPacks::Page> old = co_await old_->ReadTree(FromBytes<Digest>(root));
    std::vector<PageRef> pages;
    while (pages.size() < old.size()) {
      std::vector<Digest> lacking;
      std::vector<size_t> positions;
      while (pages.size() < old.size() && lacking.size() < kPagesAtOnce) {
        const auto& [number, digest] = old[pages.size()];
        if (pages.emplace_back(number, writer.Find(digest).value_or(ChunkRef())).chunk) continue;
        lacking.push_back(digest);
        positions.push_back(pages.size() - 1);
      }
      const std::vector<ChunkRef> added =
          co_await writer.Add(co_await old_->Read(std::move(lacking)));
      for (size_t i = 0; i < added.size(); ++i) pages[positions[i]].chunk = added[i];
    }
    co_return co_await UpdatePageTree(writer, {}, std::move(pages));
  }

  ContentStore& store_;
  const Tenant& tenant_;
  std::optional<OldPacks> old_;
  std::optional<SnapshotCatalog::Stored> last_;
};

}  // namespace

Task<SnapshotRecord> MigrateSnapshot(ContentStore& store, const Tenant& tenant, std::string id) {
  Migration migration(store, tenant);
  const auto error = co_await Failure(migration.Migrate(id));
  co_await migration.Finish();
  // Another may have been quicker, and removed the old packs.
  const auto record = co_await store.catalog().Find(tenant, id);
  if (record && record->value.has_content()) co_return record->value;
  if (error) throw Error(*error);
  Fail(Code::kNotFound, "there is no snapshot {}", id);
}

Task<> MigrateSnapshots(ContentStore& store, const Tenant& tenant) {
  const auto list_old = [&]() -> Task<std::vector<SnapshotCatalog::Stored>> {
    auto records = co_await store.catalog().List(tenant);
    std::erase_if(records, [](const auto& each) { return each->has_content() || each->pending(); });
    std::ranges::sort(records, {}, [](const auto& each) {
      return std::pair(each->snapshot().sandbox_id(), FromTimestamp(each->snapshot().created_at()));
    });
    co_return records;
  };
  BlobStore& blobs = store.packs(tenant).blobs();
  if ((co_await blobs.List(OldPacks::FolderOf(tenant))).empty()) co_return;

  Migration migration(store, tenant);
  for (const auto& record : co_await list_old()) {
    if (const auto error = co_await Failure(migration.Migrate(record->snapshot().id())))
      LogWarning("cannot migrate a snapshot",
                 {{"snapshot", record->snapshot().id()}, {"error", error->what()}});
  }
  co_await migration.Finish();
  if ((co_await list_old()).empty())
    co_await blobs.RemoveIf(OldPacks::FolderOf(tenant), [](const auto&) { return true; });
}

}  // namespace bulkhead
