#include "warmpool/machine_request.h"

#include "base/text/format.h"
#include "model/isolation.h"
#include "model/sandbox_spec.h"
#include "model/sandbox_state.h"

namespace bulkhead {

MachineRequest RequestForSnapshot(const Tenant& tenant, const SnapshotRecord& snapshot) {
  const SnapshotNeeds& needs = snapshot.needs();
  MachineRequest request{tenant, SizeOf(needs), needs.template_(), needs.vmm(), snapshot.made_on()};
  request.restores = true;
  return request;
}

MachineRequest RequestForSandbox(const Tenant& tenant, const SandboxRecord& record,
                                 const SnapshotRecord* head, const Resumption& how) {
  const Sandbox& sandbox = record.sandbox();
  const Resources wanted = how.size.Or(SizeOf(sandbox));
  MachineRequest request{tenant, wanted, PinnedTemplateOf(sandbox)};
  if (sandbox.require_microvm()) request.vmm = kMicroVm;
  if (head) {
    const bool reboots = how.reboot || sandbox.reboot_on_resume();
    CheckDiskChange(head->needs(), how.size.disk_mib, reboots);
    request = RequestForSnapshot(tenant, *head);
    if (reboots) request.vmm = IsolationOf(head->needs());

    request.size = SizeAtStart(wanted, head->needs(), reboots);
  }
  // One that only moves to another worker has its share already.
  request.counts_in_quota =
      StateOf(record) != SandboxState::kDisplaced || !wanted.FitsIn(SizeOf(sandbox));
  return request;
}

std::string PoolName(const std::string& pinned_template, const Resources& size,
                     const Resources& defaults) {
  const auto part = [&](uint32_t Resources::* which) {
    return size.*which == defaults.*which ? 0 : size.*which;
  };
  return Format("{}/{}/{}/{}", pinned_template, part(&Resources::vcpus),
                part(&Resources::memory_mib), part(&Resources::disk_mib));
}

}  // namespace bulkhead
