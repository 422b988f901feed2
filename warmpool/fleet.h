// The workers, as an api or a dispatcher sees them: room on one, and then a request to it.
#pragma once

#include "snapshots/catalog.h"
#include "store/store.h"
#include "warmpool/placement.h"
#include "warmpool/worker_links.h"

namespace bulkhead {

// How long a sandbox waits for room. By default that is a few seconds.
struct Patience {
  std::optional<Time> until;
  Event* abandoned = nullptr;  // Set once nobody wants it any more.
};

class Fleet {
 public:
  explicit Fleet(Store& store) : store_(store) {}

  // Nothing is placed without it. Until it is cancelled.
  Task<> Run() { return placement_.Run(); }

  // kExhausted once patience has run out, and nothing if the sandbox's record has changed from
  // `revision` meanwhile.
  Task<std::optional<Claim>> ClaimFor(const SandboxKey& key, uint64_t revision,
                                      MachineRequest request, Patience patience = {});
  // The same, but kUnavailable in place of nothing.
  Task<Claim> RequireClaim(const SandboxKey& key, uint64_t revision, MachineRequest request,
                           Patience patience = {});

  // Has a worker take over the sandbox. After kUnavailable, read its record again and start over.
  struct Resumed {
    WorkerId worker;
    Sandbox sandbox;
  };
  Task<Resumed> Resume(const SandboxKey& key, const StoredSandbox& paused, Resumption how,
                       Patience patience = {});
  // The steps of that, for whoever waits in a way of their own.
  Task<MachineRequest> RequestToResume(const Tenant& tenant, const SandboxRecord& paused,
                                       Resumption how);
  Task<Resumed> ResumeOn(Claim claim, Resources size, const SandboxKey& key, uint64_t revision,
                         Resumption how);

  Registry& registry() { return registry_; }
  const Registry& registry() const { return registry_; }
  Placement& placement() { return placement_; }
  WorkerLinks& links() { return links_; }

 private:
  Store& store_;
  Registry registry_{store_.config.redis()};
  Placement placement_{store_.config, store_.quotas, registry_, store_.nats};
  WorkerLinks links_{store_.leases};
};

}  // namespace bulkhead
