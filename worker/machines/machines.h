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

  Machines(const Backends& backends, Pools& pools) : backends_(backends), pools_(pools) {}

  // Each machine gets the reservation, which first grows if it is too small. What is 0 in `size` is
  // the template's.
  Task<Provided> FromTemplate(Admission::Reserved reservation, std::string pinned, Resources size);
  // kConflict if no backend of this host can restore it.
  Task<std::unique_ptr<Machine>> FromSnapshot(Admission::Reserved reservation,
                                              const SnapshotRecord& record);
  // For a build. See Backend::Boot.
  Task<std::unique_ptr<Machine>> Boot(Admission::Reserved reservation, const Blueprint& blueprint,
                                      TemporaryFolder folder);

  // The one that makes new machines.
  Backend& backend() const { return *backends_.front(); }
  // Of the snapshots that can be restored here.
  std::vector<std::string> Fingerprints() const;

 private:
  Backend& BackendOf(const SnapshotRecord& record) const;

  const Backends& backends_;
  Pools& pools_;
};

}  // namespace bulkhead
