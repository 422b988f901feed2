// The warm pool's registry in Redis: which workers have room, and which have slots ready.
//
// It holds only what workers announce again within a second, and it only advises: a worker that is
// sent a job it has no slot for restores one, and one that has no room says so. Emptying Redis
// therefore loses nothing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/redis.h"
#include "schemas/admin.pb.h"
#include "schemas/store.pb.h"

namespace bulkhead {

// A place on a worker. It counts against the worker's room until the worker has announced that it
// saw the claim, or until it expires because its dispatcher died.
struct Claim {
  WorkerId worker;
  std::string id;
  bool warm = false;
};

struct VmWanted {
  std::string pinned_template;
  uint32_t memory_mib = 0;  // 0 for the worker's default.
};

class Registry {
 public:
  // On NATS, from a worker that has just announced more room.
  static constexpr const char* kRoomSubject = "_bulkhead.room";

  explicit Registry(const std::string& redis_url, Duration expiry = 4s)
      : redis_(redis_url), expiry_(expiry) {}

  Task<> Announce(const WorkerId& worker, const WorkerStatus& status,
                  const std::vector<std::string>& seen_claims);
  // Until it announces itself again.
  Task<> Withdraw(const WorkerId& worker);

  // Atomically takes a place, on a worker with a ready slot if there is one, or else on one that has
  // the template. Nothing unless more than `spare` places are free.
  Task<std::optional<Claim>> TryClaim(const VmWanted& wanted, uint32_t spare = 0);
  Task<PoolStatus> Status();

  Task<> Ping();
  bool reachable() const { return redis_.reachable(); }

 private:
  Redis redis_;
  Duration expiry_;
};

}  // namespace bulkhead
