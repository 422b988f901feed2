// The snapshots of every tenant: a record each in JetStream, over chunks in the blob store.
//
// Each sandbox owns its records. A fork or a rollback copies one, which copies no chunk, so nothing
// that happens to one sandbox can take a snapshot from under another.
#pragma once

#include "model/names.h"
#include "schemas/sandbox_store.pb.h"
#include "snapshots/chunk_store.h"
#include "store/jetstream/bucket.h"

namespace bulkhead {

// The blobs outside a tenant's packs that a snapshot needs.
inline std::string TemplateBlob(const std::string& template_id) {
  return "templates/memory-" + template_id;
}
inline std::string ImageBlob(const std::string& image) { return "templates/image-" + image; }
// Any other layer is named by its digest.
inline bool IsBuiltInLayer(std::string_view id) { return id.find('-') != id.npos; }

class SnapshotCatalog {
 public:
  using Stored = Versioned<SnapshotRecord>;
  // Adds the snapshot's chunks, and sets their digests in the record. May be called again.
  using Content = std::function<Task<>(ChunkWriter&, SnapshotRecord&)>;

  SnapshotCatalog(JetStream& jetstream, BlobStore& blobs) : jetstream_(jetstream), blobs_(blobs) {}

  // Brings the settings of a tenant's streams up to date.
  Task<> EnsureIfPresent(const Tenant& tenant);
  ChunkStore& chunks(const Tenant& tenant);
  Bucket<PackLedger> ledger(const Tenant& tenant) { return {jetstream_, "packs_" + tenant.str()}; }

  // Gives `draft` an id, and makes it visible once all of it is durable. Chunks that it takes over
  // from its parent are safe only while the parent's record exists.
  Task<SnapshotRecord> Commit(const SandboxKey& owner, SnapshotRecord draft,
                              const Content& content);
  // A child of `source` with the same content.
  Task<SnapshotRecord> Copy(const SandboxKey& owner, const SnapshotRecord& source,
                            Snapshot::Kind kind, std::string name = {});

  // kNotFound unless it is visible. A sandbox's head is to be had even when it is not.
  Task<SnapshotRecord> Get(const Tenant& tenant, const std::string& id);
  Task<SnapshotRecord> GetHead(const Tenant& tenant, const Sandbox& sandbox);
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

 private:
  Bucket<SnapshotRecord> records(const Tenant& tenant) {
    return {jetstream_, "snapshots_" + tenant.str()};
  }
  Task<uint64_t> Write(const Tenant& tenant, const SnapshotRecord& record);
  Task<> Remove(const Tenant& tenant, std::vector<Stored> all, const std::set<std::string>& ids);

  JetStream& jetstream_;
  BlobStore& blobs_;
  std::map<Tenant, ChunkStore> chunks_;
};

constexpr const char* kLedgerKey = "ledger";

}  // namespace bulkhead
