// What a job, a sandbox, a fork or a rollback needs of a worker. All of this is pure.
#pragma once

#include "model/names.h"
#include "model/resources.h"
#include "schemas/job.pb.h"
#include "schemas/sandbox_store.pb.h"

namespace bulkhead {

struct MachineRequest {
  bool operator==(const MachineRequest&) const = default;

  Tenant tenant;
  Resources size;  // Of a new VM, what is 0 is the worker's default.
  std::string pinned_template;
  // What a worker must have, if not just any will do: the backend that made a snapshot, or a kind
  // of backend.
  std::string vmm;
  std::string near;  // The worker that is likeliest to have the snapshot's data.
  std::string on;    // The worker of a VM that runs already. `size` is then what it gains.
  bool is_job = false;
  Job::Priority priority = Job::NORMAL;
  bool counts_in_quota = true;
  bool restores = false;  // A snapshot, and so it takes no slot.
};

MachineRequest RequestForSnapshot(const Tenant& tenant, const SnapshotRecord& snapshot);

// What is to become of a sandbox that does not run.
struct Resumption {
  bool by_request = false;  // Not merely for use.
  bool reboot = false;
  Resources size;  // With `reboot`. What is 0 stays as it is.
};

// `head` is its latest snapshot, if it has one. Throws if its disk cannot have the new size.
MachineRequest RequestForSandbox(const Tenant& tenant, const SandboxRecord& record,
                                 const SnapshotRecord* head, const Resumption& how);

// Of a template's slots of one size. It is the same whether or not defaults are spelled out.
std::string PoolName(const std::string& pinned_template, const Resources& size,
                     const Resources& defaults);

}  // namespace bulkhead
