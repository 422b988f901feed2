// The warm pool's registry in Redis: which workers have room, and which have slots ready.
//
// It holds only what workers announce again within a second, and it only advises: a worker that is
// sent a job it has no slot for restores one, and one that has no room says so. Emptying Redis
// therefore loses nothing. Workers are indexed by what they offer, so the cost of a claim does not
// grow with the fleet.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clients/redis.h"
#include "base/clock.h"
#include "model/config.h"
#include "model/quota.h"
#include "schemas/admin.pb.h"
#include "schemas/config.pb.h"
#include "schemas/store.pb.h"
#include "warmpool/machine_request.h"

namespace bulkhead {

struct Offer {
  WorkerStatus status;
  Resources free;  // What it has yet to promise.
  uint32_t free_jobs = 0;
  Resources default_size;
  std::vector<std::string> vmms;  // The fingerprints of the snapshots that it can restore.
  std::map<Tenant, TenantUsage> usage;
  std::vector<std::string> seen_claims;
};

struct ClaimTerms {
  Quota quota;
  Resources default_size;  // As far as the claimant knows.
  uint32_t spare = 0;      // Places that a job must leave to others.
  size_t count = 1;        // Of requests that are all alike.
};

// A place on a worker. It counts against the worker's room and the tenant's quota until the worker
// has announced that it saw the claim, or until it expires because its claimant died.
struct Claim {
  WorkerId worker;
  std::string id;
};

enum class NoClaim {
  kNoJobPlace,  // For any job, whatever it needs.
  kOutranked,   // One of the tenant's with a higher priority waits, and needs no more.
  kNoRoom,
  kQuotaUsedUp,
  kLargerThanQuota,
  kNoCompatibleWorker,  // There are workers, but none that could restore the snapshot.
};

struct Claims {
  std::vector<Claim> granted;
  std::optional<NoClaim> refusal;  // Of the rest.
};

class Registry {
 public:
  // On NATS, from a worker that has just announced more room.
  static constexpr const char* kRoomSubject = "_bulkhead.room";

  explicit Registry(const Config::Redis& config, Duration expiry = 4s)
      : redis_(AccessTo(config)), expiry_(expiry) {}

  Task<> Announce(const WorkerId& worker, const Offer& offer);
  // Until it announces itself again.
  Task<> Withdraw(const WorkerId& worker);

  // Atomically takes places. It prefers a worker with a ready slot, then one with the snapshot's
  // data, then one with the template; and of equals, the freest.
  Task<Claims> TryClaim(const MachineRequest& request, const ClaimTerms& terms = {});

  // For so long, no claimant gets a place for a job that this one outranks. Zero takes that back.
  Task<> NoteWaiting(const MachineRequest& request, Duration span);

  Task<PoolStatus> Status();
  Task<TenantUsage> UsageOf(const Tenant& tenant);

  bool reachable() const { return redis_.reachable(); }
  Task<> Ping();

 private:
  // An operation of registry.lua, and its arguments.
  Task<RedisValue> Run(std::vector<std::string> arguments);

  Redis redis_;
  Duration expiry_;
};

}  // namespace bulkhead
