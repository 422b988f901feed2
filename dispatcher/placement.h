// Shares the workers' room fairly among tenants.
//
// The next free place goes to the waiting tenant that runs the fewest jobs. Where there are several
// tenants, the last place is also kept for one that runs none, so that a newcomer need not wait
// for somebody's long jobs to end.
#pragma once

#include <list>
#include <map>
#include <set>

#include "base/clients/nats.h"
#include "model/names.h"
#include "warmpool/search.h"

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
  // Throws only if there can be no such place; see Search.
  Task<Place> Acquire(const Tenant& tenant, VmWanted wanted);
  // For a job that was running already when it came to this dispatcher.
  Share Count(const Tenant& tenant);
  // Stops placing jobs on a worker that does not answer.
  Task<> Avoid(const WorkerId& worker);

 private:
  struct Request {
    Tenant tenant;
    Search search;
    Promise<Place> granted;
  };
  struct Turn {
    std::shared_ptr<Request> request;
    uint32_t ahead;  // Jobs of its tenant that run, or have an earlier turn.
  };
  // What has been refused in one round, and so need not be asked for again.
  struct Refusals {
    bool empty() const { return kinds.empty() && tenants.empty(); }

    std::set<std::tuple<std::string, uint32_t, std::string>> kinds;
    std::set<std::string> tenants;
  };

  Task<> GrantWhatFits();
  std::vector<Turn> NextTurns(const Refusals& refusals) const;
  Task<> Try(Turn turn, Refusals& refusals);
  void Reconsider();

  Registry& registry_;
  std::map<Tenant, uint32_t> running_;
  std::list<std::shared_ptr<Request>> waiting_;  // Oldest first.
  size_t claims_at_once_ = 1;                    // Grows for as long as none is refused.
  bool has_news_ = false;
  Signal news_;
  Nats::Subscription room_;
};

}  // namespace bulkhead
