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

  Task<Provided> FromTemplate(const Tenant& tenant, const std::string& pinned);
  // kConflict if no backend of this host can restore it.
  Task<std::unique_ptr<Machine>> FromSnapshot(const Tenant& tenant, const SnapshotRecord& record);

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
