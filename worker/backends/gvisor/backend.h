// The backend for hosts without KVM: gVisor, a kernel that runs as a process of the host.
#pragma once

#include "worker/backends/backend.h"
#include "worker/backends/gvisor/runsc.h"

namespace bulkhead {

class GvisorBackend final : public Backend {
 public:
  GvisorBackend(BackendContext context, std::shared_ptr<const Runsc> runsc);

  Identity identity() const override { return identity_; }

  Task<std::shared_ptr<const PreparedTemplate>> Prepare(std::string pinned, Blueprint blueprint,
                                                        Progress progress) override;
  Task<std::unique_ptr<Machine>> Boot(const Blueprint& blueprint, TemporaryFolder folder) override;
  Task<std::unique_ptr<Machine>> Restore(const Tenant& tenant, const SnapshotRecord& record,
                                         DriveFiles volumes) override;
  Task<SnapshotRecord> Save(Machine& machine, const SandboxKey& owner, Snapshot label,
                            Afterwards afterwards) override;
  Task<SnapshotRecord> Reboot(const SandboxKey& owner, const SnapshotRecord& record, Resources size,
                              DriveFiles volumes) override;
  Task<> GrowDisk(Machine& machine, uint32_t disk_mib) override;
  Task<> ExpectSave(Machine& machine) override;

 private:
  Task<std::unique_ptr<Machine>> RestoreWith(const Runsc& runsc, const Tenant& tenant,
                                             const SnapshotRecord& record, DriveFiles volumes);
  Task<Runsc> MakerOf(const Tenant& tenant, const SnapshotNeeds& needs);
  Task<SnapshotContent> BasisFor(const SandboxKey& owner, std::string parent_id);
  Task<> Publish(Tenant tenant, SnapshotNeeds needs);

  const BackendContext context_;
  const Path vms_ = context_.folder / "vms";
  const std::shared_ptr<const Runsc> runsc_;
  const Identity identity_{kGvisor, "systrap", kGvisor, {runsc_->fingerprint()}};
};

}  // namespace bulkhead
