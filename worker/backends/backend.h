// The boundary between a worker and a way of isolating code.
//
// What a snapshot consists of is the backend's business. All that is above this interface sees
// machines, templates and snapshot records.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "snapshots/content_store.h"
#include "worker/machines/machine.h"
#include "worker/machines/template_cache.h"

namespace bulkhead {

// What a VM's first program is expected to run in.
enum class Interpreter { kPython, kBash, kNode };

// A template at one size, booted once, so that its machines start without a boot.
class PreparedTemplate {
 public:
  virtual ~PreparedTemplate() = default;

  // A running copy, with randomness of its own. Its files go in a new folder below `parent`.
  // `volumes` take the place of its first drives.
  virtual Task<std::unique_ptr<Machine>> Start(const Path& parent, DriveFiles volumes) const = 0;
  // Spends time on a copy that has no user yet, so that its first program takes less.
  virtual Task<> Rehearse(Machine& machine, Interpreter expected) const = 0;
};

// The machines that it gives are running, have answered, and have no network.
class Backend {
 public:
  struct Identity {
    std::string name;
    std::string accelerator;
    std::string isolation;                  // See model/isolation.h.
    std::vector<std::string> fingerprints;  // Of the snapshots that it can restore.
  };
  enum class Afterwards { kResume, kStayPaused };

  virtual ~Backend() = default;

  virtual Identity identity() const = 0;

  // Slow the first time on a host, and cached from then on. `pinned` is its name and version.
  virtual Task<std::shared_ptr<const PreparedTemplate>> Prepare(std::string pinned,
                                                                Blueprint blueprint,
                                                                Progress progress) = 0;
  // From nothing, for a build.
  virtual Task<std::unique_ptr<Machine>> Boot(const Blueprint& blueprint,
                                              TemporaryFolder folder) = 0;
  // kConflict if the guest does not answer.
  virtual Task<std::unique_ptr<Machine>> Restore(const Tenant& tenant, const SnapshotRecord& record,
                                                 DriveFiles volumes) = 0;
  // `label` gives the kind, name and parent. If this fails, the machine runs on.
  virtual Task<SnapshotRecord> Save(Machine& machine, const SandboxKey& owner, Snapshot label,
                                    Afterwards afterwards) = 0;
  // Boots on the files of a snapshot of any backend of its kind, with the vCPUs and memory of
  // `size`, and its disk too if the snapshot says `disk_grows_at_boot`. Saves that as a child of
  // it, with blank drives. `volumes` are those of the snapshot.
  virtual Task<SnapshotRecord> Reboot(const SandboxKey& owner, const SnapshotRecord& record,
                                      Resources size, DriveFiles volumes) = 0;
  // The device of a running machine. kConflict unless its snapshots would say `disk_grows`.
  virtual Task<> GrowDisk(Machine& machine, uint32_t disk_mib) = 0;

  // Stores what the machine's first snapshot would otherwise wait for. It may outlast the machine.
  virtual Task<> ExpectSave(Machine&) { co_return; }
};

class Backends {
 public:
  // In the order of preference.
  void Add(std::unique_ptr<Backend> backend) { all_.push_back(std::move(backend)); }

  // All three throw kConflict if this host has none that will do.
  Backend& ForNewMachine(bool needs_microvm = false) const;
  Backend& ForRestore(const SnapshotRecord& record) const;
  Backend& ForReboot(const SnapshotRecord& record) const;

  // The kinds of backend, and the fingerprints of the snapshots that can be restored here.
  std::vector<std::string> Abilities() const;

 private:
  Backend* FindKind(std::string_view isolation) const;

  std::vector<std::unique_ptr<Backend>> all_;
};

// The rest of Restore, once the VM is loaded.
Task<> AwaitRestoredGuest(Machine& machine, const SnapshotRecord& record);

// The steps of Save that every backend has. `capture` runs while the machine is paused, and `store`
// afterwards, with the label complete.
Task<SnapshotRecord> SaveInSteps(Machine& machine, Snapshot label, Backend::Afterwards afterwards,
                                 std::function<Task<>()> capture,
                                 std::function<Task<SnapshotRecord>(Snapshot)> store);

// What a worker lends to its backends. It outlasts them.
struct BackendContext {
  // Installations share the cache, so it holds nothing of a tenant's.
  Path SnapshotCacheFor(const std::string& pinned) const;
  // The files of a machine that is to be restored or rebooted.
  Task<Blueprint> FetchFor(const Tenant& tenant, const SnapshotNeeds& needs,
                           DriveFiles volumes) const;
  // For ContentStore::Commit.
  SnapshotRecord Draft(Snapshot label, const SnapshotNeeds& needs,
                       const SnapshotContent& basis = {}) const;
  const Config& config;
  TemplateCache& templates;
  ContentStore& contents;
  Drives& drives;
  std::string worker;  // Its name.
  Path folder;         // Its own. Machines keep their files below "vms".
};

}  // namespace bulkhead
