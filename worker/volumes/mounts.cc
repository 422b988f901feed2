#include "worker/volumes/mounts.h"

#include "base/crypto.h"

namespace bulkhead {

DriveFiles Mounts::files() const {
  DriveFiles files;
  for (const auto& drive : drives) files.push_back(drive->file);
  return files;
}

std::string SaveKey(const std::string& job, const VolumeMount& mount) {
  return Sha256Hex(job + ' ' + mount.path()).substr(0, 24);
}

Task<Mounts> MountSource::Open(const Tenant& tenant, const VolumeMounts& wanted,
                               std::string repeated_job) {
  Mounts mounts;
  for (const VolumeMount& mount : wanted) {
    const VolumeKey key{tenant, VolumeName(mount.name())};
    const VolumeRecord record = (co_await catalog_.Get(key)).value;
    SnapshotRecord version = co_await catalog_.Find(key, record, mount.version());
    MountedVolume volume;
    volume.set_saves_after(record.volume().latest().version());
    if (!repeated_job.empty() && !mount.read_only()) {
      uint32_t began_at = 0;
      for (const SnapshotRecord& each : co_await catalog_.History(tenant, record)) {
        if (each.version().version() == began_at) version = each;
        if (each.save_key() != SaveKey(repeated_job, mount)) continue;
        began_at = each.job_began_at();
        volume.set_saves_after(each.version().version() - 1);
      }
    }
    *volume.mutable_mount() = mount;
    volume.set_owner(record.owner());
    volume.set_version(version.version().version());
    *volume.mutable_content() = version.content();
    co_await Add(mounts, tenant, version, volume);
  }
  co_return mounts;
}

Task<Mounts> MountSource::Reopen(const Tenant& tenant, const SnapshotRecord& snapshot) {
  Mounts mounts;
  for (const MountedVolume& volume : snapshot.needs().volumes())
    co_await Add(mounts, tenant, snapshot, volume);
  co_return mounts;
}

Task<> MountSource::Add(Mounts& mounts, const Tenant& tenant, const SnapshotRecord& holder,
                        MountedVolume volume) {
  mounts.versions.push_back(co_await catalog_.Open(tenant, holder, volume.content()));
  mounts.drives.push_back(co_await drives_.Open(tenant, mounts.versions.back()));
  mounts.volumes.Add(std::move(volume));
}

}  // namespace bulkhead
