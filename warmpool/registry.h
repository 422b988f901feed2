// The warm pool's registry in Redis: which workers have room, and which have slots ready.
//
// It holds only what workers announce again within a second, and it only advises: a worker that is
// sent a job it has no slot for restores one, and one that has no room says so. Emptying Redis
// therefore loses nothing. Workers are indexed by what they offer, so the cost of a claim does not
// grow with the fleet.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/clients/redis.h"
#include "base/clock.h"
#include "model/config.h"
#include "schemas/admin.pb.h"
#include "schemas/config.pb.h"
#include "schemas/store.pb.h"

namespace bulkhead {

struct TenantUsage {
  uint32_t vms = 0;
  uint64_t memory_mib = 0;
};

struct Offer {
  WorkerStatus status;
  uint32_t default_memory_mib = 0;
  std::vector<std::string> vmms;  // The fingerprints of the snapshots that it can restore.
  std::map<std::string, TenantUsage> usage;  // By tenant.
  std::vector<std::string> seen_claims;
};

struct VmWanted {
  std::string pinned_template;
  uint32_t memory_mib = 0;  // 0 for the worker's default.
  std::string vmm;          // Set if it is restored from a snapshot, and so takes no slot.
  std::string near;         // The worker that is likeliest to have that snapshot's data.
  std::string tenant;       // Whose quota it must fit, if anyone's.
  Config::Quota quota;
};

// A place on a worker. It counts against the worker's room and the tenant's quota until the worker
// has announced that it saw the claim, or until it expires because its dispatcher died.
struct Claim {
  WorkerId worker;
  std::string id;
};

enum class NoClaim {
  kNoRoom,
  kQuotaUsedUp,
  kLargerThanQuota,
  kNoCompatibleWorker,  // There are workers, but none that could restore the snapshot.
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

  // Atomically takes a place, if more than `spare` are free. It prefers a worker with a ready slot,
  // then one with the snapshot's data, then one with the template; and of equals, the freest.
  Task<std::variant<Claim, NoClaim>> TryClaim(const VmWanted& wanted, uint32_t spare = 0);
  Task<PoolStatus> Status();

  bool reachable() const { return redis_.reachable(); }
  Task<> Ping();

 private:
  // An operation of registry.lua, and its arguments.
  Task<RedisValue> Run(std::vector<std::string> arguments);

  Redis redis_;
  Duration expiry_;
};

}  // namespace bulkhead
