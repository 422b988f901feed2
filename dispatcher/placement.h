// Shares the workers' room fairly among tenants.
//
// The next free place goes to the waiting tenant that runs the fewest jobs. Where there are several
// tenants, the last place is also kept for one that runs none, so that a newcomer need not wait
// for somebody's long jobs to end.
#pragma once

#include <list>
#include <map>

#include "base/nats.h"
#include "store/names.h"
#include "warmpool/registry.h"

namespace bulkhead {

class Placement {
 public:
  // Counts as one of a tenant's running jobs while it exists.
  struct Release {
    void operator()(uint32_t* running) const { --*running; }
  };
  using Share = std::unique_ptr<uint32_t, Release>;

  struct Place {
    Claim claim;
    Share share;
  };

  Placement(Registry& registry, Nats& nats);

  // Hands out places until it is cancelled.
  Task<> Run();

  void AddTenant(const Tenant& tenant) { running_.try_emplace(tenant); }
  Task<Place> Acquire(const Tenant& tenant, const VmWanted& wanted);
  // For a job that was running already when it came to this dispatcher.
  Share Count(const Tenant& tenant);
  // Stops placing jobs on a worker that does not answer.
  Task<> Avoid(const WorkerId& worker);

 private:
  struct Request {
    Tenant tenant;
    VmWanted wanted;
    Promise<Place> granted;
  };

  Task<bool> GrantOne();
  void Reconsider();

  Registry& registry_;
  std::map<Tenant, uint32_t> running_;
  std::list<std::shared_ptr<Request>> waiting_;  // Oldest first.
  bool has_news_ = false;
  Signal news_;
  Nats::Subscription room_;
};

}  // namespace bulkhead
