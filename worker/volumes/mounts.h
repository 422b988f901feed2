// A machine's volumes: which versions it has, and the drives that they are in.
#pragma once

#include "worker/volumes/drives.h"

namespace bulkhead {

using MountedVolumes = google::protobuf::RepeatedPtrField<MountedVolume>;

struct Mounts {
  bool empty() const { return volumes.empty(); }
  DriveFiles files() const;

  MountedVolumes volumes;
  std::vector<VolumeCatalog::Version> versions;
  std::vector<std::shared_ptr<const Drives::Drive>> drives;
};

// What marks the version that has a job's writes to this mount.
std::string SaveKey(const std::string& job, const VolumeMount& mount);

class MountSource {
 public:
  MountSource(Store& store, ContentStore& contents, Path folder)
      : catalog_(store, contents), drives_(std::move(folder)) {}

  // A job that has saved its writes, but runs again, gets the versions that it had the first time.
  Task<Mounts> Open(const Tenant& tenant, const VolumeMounts& wanted,
                    std::string repeated_job = {});
  Task<Mounts> Reopen(const Tenant& tenant, const SnapshotRecord& snapshot);

  VolumeCatalog& catalog() { return catalog_; }
  Drives& drives() { return drives_; }

 private:
  Task<> Add(Mounts& mounts, const Tenant& tenant, const SnapshotRecord& holder,
             MountedVolume volume);

  VolumeCatalog catalog_;
  Drives drives_;
};

}  // namespace bulkhead
