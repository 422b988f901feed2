// The volumes of every tenant, and their versions.
//
// A version is a hidden snapshot, so it is encrypted, counted and collected as those are. It counts
// from the moment that the volume's record names it, and names the version before it in turn. A
// writer that loses that compare-and-set applies its changes again, to the winner's version.
#pragma once

#include "model/volume_spec.h"
#include "snapshots/content_store.h"
#include "volumes/editor.h"
#include "volumes/stager.h"

namespace bulkhead {

using StoredVolume = Versioned<VolumeRecord>;

inline VolumeTree TreeOf(const OpenSnapshot& version) { return {*version.reader, version.disk()}; }

class VolumeCatalog {
 public:
  // It stays whole for as long as it is kept.
  using Version = std::shared_ptr<const OpenSnapshot>;

  struct Change {
    std::string cause;
    // Stores the contents of new files. It is called once, with the version that is the latest
    // then.
    std::function<Task<>(Stager&, VolumeTree& latest)> stage;
    // Gets the root of those. It may be called again, for a later version.
    std::function<Task<>(VolumeEditor&, ChunkRef staged)> edit;
    // Or else, the version whose files the new one is to have.
    std::optional<SnapshotRecord> restored;

    uint64_t stamp = 0;  // 0 for a new one.
    std::string owner;   // If given, the volume must still be that one.
    // If a version after `key_after` has this key, the change has been made already.
    std::string key;
    std::optional<uint32_t> key_after;
    uint32_t job_began_at = 0;
  };

  VolumeCatalog(Store& store, ContentStore& contents) : store_(store), contents_(contents) {}

  Task<StoredVolume> Create(const VolumeKey& key);
  Task<StoredVolume> Get(const VolumeKey& key);
  Task<std::vector<StoredVolume>> List(const Tenant& tenant);
  Task<> Delete(const VolumeKey& key);

  // Latest first.
  Task<std::vector<SnapshotRecord>> History(const Tenant& tenant, const VolumeRecord& volume);
  // 0 is the latest.
  Task<SnapshotRecord> Find(const VolumeKey& key, const VolumeRecord& volume, uint32_t version);
  // `content` is what `record` has, or a volume that it has mounted.
  Task<Version> Open(const Tenant& tenant, SnapshotRecord record, SnapshotContent content);
  Task<Version> Open(const VolumeKey& key, uint32_t version);

  // Returns the version that has the change, or nothing if it changes nothing.
  Task<std::optional<VolumeVersion>> Commit(const VolumeKey& key, Change change);

  // Removes old versions, or with `all` every one that can be spared, and what writers have left.
  Task<> Thin(const Tenant& tenant, const VolumeRecord& volume, bool all, WallTime now);

 private:
  using Stored = SnapshotCatalog::Stored;

  // commit.cc
  Task<Stored> Stage(const VolumeKey& key, const Change& change);
  Task<std::optional<VolumeVersion>> Apply(const VolumeKey& key, Change& change,
                                           const SnapshotRecord& staged);
  Task<std::optional<Stored>> WriteVersion(const SandboxKey& owner, const SnapshotRecord& parent,
                                           const Change& change, const SnapshotRecord& staged);
  Task<std::optional<SnapshotRecord>> FindByKey(const Tenant& tenant, SnapshotRecord head,
                                                const Change& change);

  Store& store_;
  ContentStore& contents_;
  std::map<std::string, Version::weak_type> open_;
  std::map<std::string, std::weak_ptr<Semaphore>> writers_;
  TaskSet lingering_;
};

// For a spec: throws kInvalidArgument unless they exist, and kExhausted if one is to be written to
// and the tenant's quota is full.
Task<> RequireMountable(Store& store, const Tenant& tenant, const VolumeMounts& mounts);

}  // namespace bulkhead
