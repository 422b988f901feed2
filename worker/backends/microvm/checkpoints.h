// Saves a running VM as a snapshot, and makes a VM of one. Resume, fork and rollback are all this.
//
// A snapshot holds the devices' state, the disk, and the pages of memory that differ from the
// template. A restore maps the template and writes those pages over it, so clones share the rest.
// Firecracker has to be given the result as one file.
#pragma once

#include "snapshots/catalog.h"
#include "snapshots/pages.h"
#include "worker/backends/microvm/whole_memory.h"
#include "worker/machines/template_cache.h"

namespace bulkhead {

// What a VM's next snapshot is compared with.
struct Lineage {
  static Lineage Of(std::shared_ptr<const TemplateSnapshot> origin) {
    return {.needs = origin->needs(), .origin = std::move(origin)};
  }

  SnapshotNeeds needs;
  std::string parent_id;
  KnownPages memory;
  KnownPages disk;
  std::optional<std::filesystem::file_time_type> disk_unchanged_since;
  // Until its first snapshot, which puts the template where it outlasts upgrades.
  std::shared_ptr<const TemplateSnapshot> origin;
  std::shared_ptr<const WholeMemories::Memory> whole_memory;  // If it was restored from one.
};

class Checkpoints {
 public:
  struct Restored {
    std::unique_ptr<Machine> machine;
    Lineage lineage;
  };
  enum class Afterwards { kResume, kStayPaused };

  // VMs keep their files below `folder`.
  Checkpoints(TemplateCache& templates, SnapshotCatalog& catalog, std::string worker, Path folder)
      : vmm_(templates.vmm()),
        templates_(templates),
        catalog_(catalog),
        worker_(std::move(worker)),
        folder_(std::move(folder)) {}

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
    std::optional<std::filesystem::file_time_type> disk_unchanged_since;
  };

  Task<Capture> Copy(Machine& machine, GuestMemory memory, const Lineage& lineage);
  Task<SnapshotRecord> Store(Capture& capture, const Lineage& lineage, const SandboxKey& owner,
                             Snapshot label);
  Task<KnownPages> LoadDisk(const Tenant& tenant, const SnapshotRecord& record, const Path& file);

  Vmm& vmm_;
  TemplateCache& templates_;
  SnapshotCatalog& catalog_;
  const std::string worker_;
  const Path folder_;
  WholeMemories whole_memories_{folder_};
};

}  // namespace bulkhead
