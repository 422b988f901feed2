// The backend of microVMs, under Firecracker or QEMU.
#pragma once

#include "model/isolation.h"
#include "worker/backends/backend.h"
#include "worker/backends/jail/jail.h"
#include "worker/backends/microvm/base_snapshots.h"
#include "worker/backends/microvm/snapshot_imprints.h"
#include "worker/backends/microvm/template_snapshot.h"

namespace bulkhead {

class MicroVmBackend final : public Backend {
 public:
  // `vmm` starts its processes with `jailer`.
  MicroVmBackend(BackendContext context, std::shared_ptr<Jailer> jailer, std::unique_ptr<Vmm> vmm)
      : context_(std::move(context)), jailer_(std::move(jailer)), vmm_(std::move(vmm)) {}

  Identity identity() const override {
    return {vmm_->name(), vmm_->accelerator(), std::string(kMicroVm), vmm_->Restorable()};
  }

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
  Task<> ExpectSave(Machine& machine) override {
    return Publish(machine.reservation()->tenant(), MicroVmOf(machine).lineage.origin);
  }

 private:
  Task<> Publish(Tenant tenant, std::shared_ptr<const TemplateSnapshot> origin);
  // Sealed. All VMs of one template share it.
  Task<SharedFd> TemplateMemory(const Tenant& tenant, const SnapshotNeeds& needs);
  Task<std::unique_ptr<Vm>> Start(const VmSpec& spec, Lineage& lineage);
  Task<> StartOverIfDamaged(Machine& machine, const Tenant& tenant);
  Task<std::shared_ptr<const Imprint>> TryToImprint(MicroVm& vm);

  const BackendContext context_;
  const Path vms_ = context_.folder / "vms";
  const std::shared_ptr<Jailer> jailer_;
  const std::unique_ptr<Vmm> vmm_;
  std::map<std::string, std::weak_ptr<const TemplateSnapshot>> loaded_;  // By template_id.
  std::map<std::string, SharedFd> other_memories_;
  BaseSnapshots bases_{context_, *vmm_, jailer_->serves_files(), vms_};
  SnapshotImprints snapshot_imprints_;
};

}  // namespace bulkhead
