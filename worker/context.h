// What a worker runs VMs with. It outlasts them all.
#pragma once

#include "store/store.h"
#include "worker/machines/admission.h"
#include "worker/machines/machines.h"
#include "worker/machines/ownership.h"
#include "worker/pool/pools.h"

namespace bulkhead {

struct WorkerContext {
  // For a VM with this identity and policy. `ownership` must outlast its attachment. Without one,
  // the VM must not outlast the lease's term.
  egress::Attachment::Terms GatewayTerms(const Tenant& tenant, const std::string& id,
                                         uint64_t generation, const Egress& policy,
                                         const Ownership* ownership = nullptr) const {
    egress::Attachment::Terms terms{.gateway_socket = config.gateway().socket(),
                                    .lease_end = [&held = lease, ownership] {
                                      return ownership ? ownership->until() : held.trusted_until();
                                    }};
    terms.attach.set_tenant(tenant.str());
    terms.attach.set_sandbox(id);
    terms.attach.set_generation(generation);
    *terms.attach.mutable_policy() = policy;
    return terms;
  }

  const Config& config;
  Store& store;
  ContentStore& contents;
  SnapshotCatalog& catalog;
  TemplateCache& templates;
  Machines& machines;
  Pools& pools;
  Admission& admission;
  HeldLease& lease;
  Signal& changed;  // Notified when a pool or the room changes.
};

}  // namespace bulkhead
