// The one way to get a machine on a worker.
#pragma once

#include "worker/pool/pools.h"

namespace bulkhead {

class Machines {
 public:
  struct Provided {
    std::unique_ptr<Machine> machine;
    bool pool_hit = false;  // Then it is paused.
  };

  Machines(const Backends& backends, Pools& pools, MountSource& mounts)
      : backends_(backends), pools_(pools), mounts_(mounts) {}

  // Each machine gets the reservation, which first grows if it is too small. What is 0 in `size` is
  // the template's.
  Task<Provided> FromTemplate(Admission::Reserved reservation, std::string pinned, Resources size,
                              bool needs_microvm, Mounts mounts,
                              Interpreter interpreter = Interpreter::kPython);
  // kConflict if no backend of this host can restore it.
  // It has the volumes of its snapshot. If that has none, but has the drives, it can be given
  // `fresh` ones.
  Task<std::unique_ptr<Machine>> FromSnapshot(Admission::Reserved reservation,
                                              const SnapshotRecord& record, Mounts fresh = {});
  // As Backend::Reboot.
  Task<SnapshotRecord> Reboot(const SandboxKey& owner, const SnapshotRecord& record,
                              Resources size);
  // For a build. See Backend::Boot.
  Task<std::unique_ptr<Machine>> Boot(Admission::Reserved reservation, const Blueprint& blueprint,
                                      TemporaryFolder folder);

  const Backends& backends() const { return backends_; }
  MountSource& mounts() { return mounts_; }

 private:
  const Backends& backends_;
  Pools& pools_;
  MountSource& mounts_;
};

}  // namespace bulkhead
