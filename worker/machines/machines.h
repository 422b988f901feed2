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
  Task<Provided> FromTemplate(Admission::Reserved reservation, std::string pinned, Resources size,
                              bool needs_microvm);
  // kConflict if no backend of this host can restore it.
  Task<std::unique_ptr<Machine>> FromSnapshot(Admission::Reserved reservation,
                                              const SnapshotRecord& record);
  // For a build. See Backend::Boot.
  Task<std::unique_ptr<Machine>> Boot(Admission::Reserved reservation, const Blueprint& blueprint,
                                      TemporaryFolder folder);

  const Backends& backends() const { return backends_; }

 private:
  const Backends& backends_;
  Pools& pools_;
};

}  // namespace bulkhead
