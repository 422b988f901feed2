#include "volumes/catalog.h"

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "templates/storage_quota.h"
#include "volumes/retention.h"

namespace bulkhead {
namespace {

constexpr uint64_t kMostVolumes = 1000;
// Requests for one version come in runs, which then share a hold.
constexpr Duration kLinger = 2s;

}  // namespace

Task<StoredVolume> VolumeCatalog::Create(const VolumeKey& key) {
  Bucket<VolumeRecord> volumes = store_.volumes(key.tenant);
  if ((co_await volumes.State()).messages >= kMostVolumes)
    Fail(Code::kConflict, "a tenant has at most {} volumes; delete one", kMostVolumes);
  VolumeRecord record;
  record.set_owner("volume-" + RandomHex(8));
  record.set_token_seed(Format("{}.{}", key.tenant.str(), RandomHex(20)));
  const SandboxKey owner{key.tenant, SandboxId(record.owner())};
  const Stored first = (co_await WriteVersion(owner, {}, {.cause = "its creation"}, {})).value();
  record.set_head(first->snapshot().id());
  record.mutable_volume()->set_name(key.name.str());
  *record.mutable_volume()->mutable_created_at() = first->version().created_at();
  *record.mutable_volume()->mutable_latest() = first->version();

  StoredVolume stored = co_await Retry([&] { return volumes.Create(key.name.str(), record); }, 10s);
  if (stored->owner() == record.owner()) co_return stored;
  co_await Failure(contents_.catalog().Erase(key.tenant, first));
  Fail(Code::kConflict, "the volume {} exists already", key.name.str());
}

Task<StoredVolume> VolumeCatalog::Get(const VolumeKey& key) {
  Bucket<VolumeRecord> volumes = store_.volumes(key.tenant);
  if (auto found = co_await Retry([&] { return volumes.Get(key.name.str()); }, 10s))
    co_return std::move(*found);
  Fail(Code::kNotFound, "there is no volume {}", Quote(key.name.str()));
}

Task<std::vector<StoredVolume>> VolumeCatalog::List(const Tenant& tenant) {
  std::map<std::string, StoredVolume> by_name;  // One that is rewritten as we read comes twice.
  for (const StoredVolume& each : co_await store_.volumes(tenant).After(0))
    by_name[each->volume().name()] = each;
  std::vector<StoredVolume> all;
  all.reserve(by_name.size());
  for (auto& [name, volume] : by_name) all.push_back(std::move(volume));
  co_return all;
}

Task<> VolumeCatalog::Delete(const VolumeKey& key) {
  Bucket<VolumeRecord> volumes = store_.volumes(key.tenant);
  std::optional<StoredVolume> volume = co_await Get(key);
  const std::string owner = (*volume)->owner();
  // A writer may come between.
  for (; volume && (*volume)->owner() == owner; volume = co_await volumes.Get(key.name.str()))
    co_await volumes.Erase(volume->revision);
  // Or else the next sweep does.
  co_await Failure(contents_.catalog().Abandon({key.tenant, SandboxId(owner)}, WallNow()));
}

Task<std::vector<SnapshotRecord>> VolumeCatalog::History(const Tenant& tenant,
                                                         const VolumeRecord& volume) {
  std::vector<SnapshotRecord> records;
  for (Stored& each : co_await contents_.catalog().List(tenant, SandboxId(volume.owner())))
    records.push_back(std::move(each.value));
  co_return VersionsAmong(records, volume.head());
}

Task<SnapshotRecord> VolumeCatalog::Find(const VolumeKey& key, const VolumeRecord& volume,
                                         uint32_t version) {
  if (version == 0 || version == volume.volume().latest().version()) {
    auto head =
        co_await Retry([&] { return contents_.catalog().Find(key.tenant, volume.head()); }, 10s);
    if (head) co_return std::move(head->value);
    Fail(Code::kUnavailable, "the volume {} was changed elsewhere", key.name.str());
  }
  for (SnapshotRecord& each : co_await History(key.tenant, volume)) {
    if (each.version().version() == version) co_return std::move(each);
  }
  Fail(Code::kNotFound, "the volume {} has no version {}", key.name.str(), version);
}

// Unlike a snapshot it is never verified whole, so damage costs only the files that it is in.
Task<VolumeCatalog::Version> VolumeCatalog::Open(const Tenant& tenant, SnapshotRecord record,
                                                 SnapshotContent content) {
  const std::string name = tenant.str() + ' ' + content.disk();
  if (const Version known = open_[name].lock()) co_return known;
  record.clear_needs();
  *record.mutable_content() = content;
  const auto version =
      std::make_shared<const OpenSnapshot>(content, co_await contents_.ReaderOf(tenant, content),
                                           co_await contents_.Hold(tenant, record));
  std::erase_if(open_, [](const auto& entry) { return entry.second.expired(); });
  open_[name] = version;
  lingering_.Spawn([version] { return Sleep(kLinger); });
  co_return version;
}

Task<VolumeCatalog::Version> VolumeCatalog::Open(const VolumeKey& key, uint32_t version) {
  const SnapshotRecord record = co_await Find(key, (co_await Get(key)).value, version);
  co_return co_await Open(key.tenant, record, record.content());
}

Task<> VolumeCatalog::Thin(const Tenant& tenant, const VolumeRecord& volume, bool all,
                           WallTime now) {
  const std::vector<Stored> stored =
      co_await contents_.catalog().List(tenant, SandboxId(volume.owner()));
  std::vector<SnapshotRecord> records(stored.size());
  std::ranges::transform(stored, records.begin(), &Stored::value);
  const std::set<std::string> expired = ExpiredVersions(records, volume.head(), all, now);
  for (const Stored& each : stored) {
    if (expired.contains(each->snapshot().id())) co_await contents_.catalog().Erase(tenant, each);
  }
}

Task<> RequireMountable(Store& store, const Tenant& tenant, const VolumeMounts& mounts) {
  if (mounts.empty()) co_return;
  ContentStore contents(store);
  VolumeCatalog catalog(store, contents);
  try {
    for (const VolumeMount& mount : mounts) {
      const VolumeKey key{tenant, VolumeName(mount.name())};
      co_await catalog.Find(key, (co_await catalog.Get(key)).value, mount.version());
    }
  } catch (const Error& error) {
    throw Error(error.code() == Code::kNotFound ? Code::kInvalidArgument : error.code(),
                error.what());
  }
  if (!std::ranges::all_of(mounts, &VolumeMount::read_only))
    co_await RequireStorageQuota(store, tenant);
}

}  // namespace bulkhead
