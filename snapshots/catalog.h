// The snapshots of every tenant: a record each in JetStream, over chunks in the blob store.
//
// Each sandbox owns its records. A fork or a rollback copies one, which copies no chunk, so nothing
// that happens to one sandbox can take a snapshot from under another.
#pragma once

#include "model/names.h"
#include "schemas/sandbox_store.pb.h"
#include "store/jetstream/bucket.h"
#include "store/store.h"

namespace bulkhead {

// The id of the sandbox that the snapshot with this id is of. Empty for an empty one.
std::string OwnerOfSnapshot(const std::string& id);

inline bool IsVisible(const SnapshotRecord& record) {
  return !record.pending() && !record.deleted();
}

class SnapshotCatalog {
 public:
  using Stored = Versioned<SnapshotRecord>;

  explicit SnapshotCatalog(Store& store) : store_(store) {}

  // Brings the settings of a tenant's streams up to date.
  Task<> EnsureIfPresent(const Tenant& tenant);

  // Gives it an id, and the present time.
  static void Stamp(Snapshot& snapshot, const SandboxId& owner);
  // Both wait out a short outage. The second gives nothing if the record has changed since.
  Task<Stored> Write(const Tenant& tenant, SnapshotRecord record);
  Task<std::optional<Stored>> Replace(const Tenant& tenant, uint64_t known, SnapshotRecord record);
  Task<> Erase(const Tenant& tenant, const Stored& stored) {
    co_await records(tenant).Erase(stored.revision);
  }
  // Oldest first. All the tenant's, without `sandbox`.
  Task<std::vector<Snapshot>> ListVisible(const Tenant& tenant,
                                          const std::optional<SandboxId>& sandbox);
  // Of those, the ones that users took.
  Task<std::vector<Snapshot>> ListManual(const SandboxKey& owner);
  // A child of `source` with the same content.
  Task<SnapshotRecord> Copy(const SandboxKey& owner, const SnapshotRecord& source,
                            Snapshot::Kind kind, std::string name = {});

  // kNotFound unless it is visible. A sandbox's head is to be had even when it is not.
  Task<SnapshotRecord> Get(const Tenant& tenant, const std::string& id);
  Task<SnapshotRecord> GetHead(const Tenant& tenant, const Sandbox& sandbox);
  // Stores `copy` with the content of the source, and returns it. kNotFound if the source has gone.
  Task<Stored> ShareContent(const Tenant& tenant, SnapshotRecord source, SnapshotRecord copy);
  // Visible or not.
  Task<std::optional<Stored>> Find(const Tenant& tenant, const std::string& id);
  // Hidden ones too, oldest first. All the tenant's, without `sandbox`.
  Task<std::vector<Stored>> List(const Tenant& tenant,
                                 const std::optional<SandboxId>& sandbox = {});

  // Hides it. Its record goes when its sandbox's are next thinned.
  Task<Snapshot> Delete(const Tenant& tenant, const std::string& id);
  Task<> Thin(const SandboxKey& owner, const std::string& head, WallTime now);
  // Of a sandbox that is gone: removes what was made before `limit` and is not kept on purpose.
  Task<> Abandon(const SandboxKey& owner, WallTime limit);

  Bucket<SnapshotRecord> records(const Tenant& tenant) {
    return {store_.jetstream, "snapshots_" + tenant.str()};
  }

 private:
  Task<> Remove(const Tenant& tenant, std::vector<Stored> all, const std::set<std::string>& ids);

  Store& store_;
};

}  // namespace bulkhead
