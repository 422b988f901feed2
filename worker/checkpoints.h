// Saves a running VM as a snapshot, and makes a VM of one. Resume, fork and rollback are all this.
//
// A snapshot holds the devices' state, the disk, and the pages of memory that differ from the
// template. A restore maps the template and writes those pages over it, so clones share the rest.
#pragma once

#include "snapshots/catalog.h"
#include "snapshots/pages.h"
#include "worker/template_snapshot.h"

namespace bulkhead {

// What a VM's next snapshot is compared with.
struct Lineage {
  SnapshotNeeds needs;
  std::string parent_id;
  KnownPages memory;
  KnownPages disk;
  std::optional<std::filesystem::file_time_type> disk_unchanged_since;
};

class Checkpoints {
 public:
  struct Restored {
    std::unique_ptr<Machine> machine;
    Lineage lineage;
  };
  enum class Afterwards { kResume, kStayPaused };

  // VMs keep their files below `folder`.
  Checkpoints(Vmm& vmm, const Image& image, const TemplateSnapshot& base,
              const Config::Worker& config, SnapshotCatalog& catalog, BlobStore& blobs,
              Path folder);

  // Of a VM from the pool.
  Lineage Fresh() const { return {.needs = fresh_needs_}; }
  // Puts the template in the blob store, where it outlasts upgrades and other hosts can find it.
  Task<> ShareTemplate();

  // `label` gives the kind and name. If this fails, the VM runs on.
  Task<SnapshotRecord> Save(Machine& machine, Lineage& lineage, const SandboxKey& owner,
                            Snapshot label, Afterwards afterwards);
  // A running VM, with randomness of its own and no network. kConflict if this host cannot run it.
  Task<Restored> Restore(const Tenant& tenant, const SnapshotRecord& record);
  // Boots this host's kernel on the snapshot's disk, and saves that as a child of the snapshot.
  Task<SnapshotRecord> BootFromDisk(const SandboxKey& owner, const SnapshotRecord& record);

 private:
  struct Capture {
    std::string devices;
    PageScan memory;
    PageScan disk;
  };

  Task<Capture> Copy(Machine& machine, GuestMemory memory, const Lineage& lineage);
  Task<SnapshotRecord> Store(Capture& capture, const Lineage& lineage, const SandboxKey& owner,
                             Snapshot label);
  Task<KnownPages> LoadDisk(const Tenant& tenant, const SnapshotRecord& record, const Path& file);
  Task<SharedFd> TemplateMemory(const SnapshotNeeds& needs);
  Task<Path> RootImage(const SnapshotNeeds& needs);
  Task<Path> Fetch(const std::string& blob);

  Vmm& vmm_;
  const Image& image_;
  const TemplateSnapshot& base_;
  const Config::Worker& config_;
  SnapshotCatalog& catalog_;
  BlobStore& blobs_;
  const Path folder_;
  SnapshotNeeds fresh_needs_;
  Semaphore fetching_{1};
  std::optional<Time> shared_at_;
  std::map<std::string, SharedFd> other_templates_;
};

}  // namespace bulkhead
