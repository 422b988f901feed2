// The one client that claims room on workers, for dispatchers and apis alike.
//
// A request that must wait holds up only those that need at least as much. Room is shared fairly:
// the next place goes to the waiting tenant that runs the fewest jobs, and of equals, to the one
// that was served longest ago. Where there are several tenants, the last place for a job is kept
// for one that runs none, so that a newcomer need not wait for somebody's long jobs to end.
// A job's priority decides only among its own tenant's.
#pragma once

#include <map>
#include <span>

#include "base/async/sync.h"
#include "base/clients/nats.h"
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
    Resources size;  // That was claimed.
    Share share;     // Only of a job.
  };
  // Told what a request waits for, whenever that changes.
  using Observer = std::function<void(NoClaim)>;

  Placement(const Config& config, const Quotas& quotas, Registry& registry, Nats& nats)
      : config_(config), quotas_(quotas), registry_(registry), nats_(nats) {}

  // Hands out places until it is cancelled.
  Task<> Run();

  // Throws kInvalidArgument, naming the largest that fits, if there are workers and none could ever
  // hold a VM of this size.
  Task<> RequirePossible(Resources size);
  // Waits as long as there is hope. Throws kConflict if no worker can restore the snapshot, and
  // kInvalidArgument if the VM is too large for the quota or the fleet.
  Task<Place> Acquire(MachineRequest request, Observer observer = {});

  void AddTenant(const Tenant& tenant) { running_.try_emplace(tenant); }
  // It stays for as long as it has a Share.
  void RemoveTenant(const Tenant& tenant) {
    if (running_[tenant] == 0) running_.erase(tenant);
    served_at_.erase(tenant);
  }
  // For a job that was running already when it came to this dispatcher.
  Share Count(const Tenant& tenant) { return Share(&++running_[tenant]); }

 private:
  struct Waiting {
    MachineRequest request;
    Observer observer;
    uint64_t ticket;
    Promise<Place> granted;
  };
  // Requests that can only be granted or refused alike.
  using LineKey =
      std::tuple<Tenant, Resources, std::string, std::string, bool, bool, Job::Priority>;
  struct Line {
    const MachineRequest& request() const { return waiting.begin()->second->request; }

    std::map<uint64_t, std::shared_ptr<Waiting>> waiting;  // By ticket; never empty.
    std::optional<NoClaim> obstacle;
    Time satisfiable_at = Now();
  };
  struct Turn {
    std::shared_ptr<Waiting> waiting;
    uint32_t ahead = 0;  // Jobs of its tenant that run, and requests that have an earlier turn.
    Time served_at;
  };
  // Of one round, in which what needs as much or more need not be asked for.
  using Refusals = std::vector<std::pair<MachineRequest, NoClaim>>;

  static LineKey LineOf(const MachineRequest& request);
  void Leave(const Waiting& waiting);
  void Reconsider();

  Task<> GrantWhatFits();
  std::vector<Turn> NextTurns(const Refusals& refusals) const;
  uint32_t PlacesToSpare(const Turn& turn) const;
  Task<> Try(std::span<const Turn> alike, Refusals& refusals);
  std::optional<NoClaim> ObstacleFor(const MachineRequest& request, const Refusals& refusals) const;
  Task<> ApplyRefusals(const Refusals& refusals);
  Task<> TellOtherClaimants();
  void FailIfUnsatisfiable(Line& line) const;

  Task<> MeasureWorkers();
  bool IsUsual(const Resources& size) const { return size.FitsIn(DefaultSize(config_.worker())); }
  bool CouldHold(const Resources& size) const;
  [[noreturn]] void FailAsTooLarge(const Resources& size) const;

  const Config& config_;
  const Quotas& quotas_;
  Registry& registry_;
  Nats& nats_;
  std::map<LineKey, Line> lines_;
  std::map<LineKey, std::pair<MachineRequest, Time>> told_;  // That they wait, and when.
  uint64_t tickets_ = 0;
  std::map<Tenant, uint32_t> running_;
  std::map<Tenant, Time> served_at_;
  size_t claims_at_once_ = 1;       // Grows for as long as none is refused.
  std::vector<Resources> largest_;  // What each worker could hold,
  Time measured_at_;                // and when that was read.
  bool has_news_ = false;
  Signal news_;
};

}  // namespace bulkhead
