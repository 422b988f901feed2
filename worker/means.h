// What a worker runs VMs with. It outlasts them all.
#pragma once

#include "store/store.h"
#include "worker/checkpoints.h"
#include "worker/pools.h"
#include "worker/room.h"

namespace bulkhead {

struct WorkerMeans {
  // For a VM with this identity and policy.
  egress::Attachment::Terms GatewayTerms(const Tenant& tenant, const std::string& id,
                                         uint64_t generation, const Egress& policy) const {
    egress::Attachment::Terms terms = gateway;
    terms.attach.set_tenant(tenant.str());
    terms.attach.set_sandbox(id);
    terms.attach.set_generation(generation);
    *terms.attach.mutable_policy() = policy;
    return terms;
  }

  const Config& config;
  Store& store;
  SnapshotCatalog& catalog;
  TemplateShelf& shelf;
  Checkpoints& checkpoints;
  Pools& pools;
  Room& room;
  egress::Attachment::Terms gateway;
  Signal& changed;  // Notified when a pool or the room changes.
};

}  // namespace bulkhead
