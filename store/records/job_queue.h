// Each tenant's queues of jobs. Tenants share no stream, so none can fill another's.
//
// A tenant's inbox takes whatever NATS clients publish; the dispatcher empties it at once, through
// the same checks as a REST request. Its lanes hold checked jobs until they have a result. All but
// the normal one are made when they are first needed.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "model/names.h"
#include "model/quota.h"
#include "schemas/config.pb.h"
#include "schemas/store.pb.h"
#include "store/jetstream/jetstream.h"

namespace bulkhead {

enum class QueueLane { kNormal, kHigh, kLow, kBatches };

class JobQueue {
 public:
  using TenantLane = std::pair<Tenant, QueueLane>;

  // Published whenever a lane may have been added, with the name of its stream.
  static constexpr const char* kLaneAdded = "_bulkhead.lane-added";

  JobQueue(JetStream& jetstream, const Quotas& quotas) : jetstream_(jetstream), quotas_(quotas) {}

  Task<> AddTenant(const Tenant& tenant);
  // Brings the limits of its other lanes up to date.
  Task<> EnsureLanesIfPresent(const Tenant& tenant);
  Task<bool> Has(const Tenant& tenant);
  Task<std::vector<Tenant>> Tenants();
  Task<std::vector<TenantLane>> Lanes();

  // These end once it is stored. kExhausted if the lane is full.
  Task<> Push(const Tenant& tenant, const QueuedJob& job);
  Task<> Push(const Tenant& tenant, QueueLane lane, std::string message);
  // All that the lane holds, one by one.
  Task<> Read(const Tenant& tenant, QueueLane lane, std::function<void(std::string_view)> take);

  // None of the following knows the jobs of batches.
  Task<QueueStatus> Status(const Tenant& tenant);
  // The jobs that have no result yet, if they are no more than `most` and there is no batch.
  Task<std::optional<std::set<JobId>>> Unfinished(const Tenant& tenant, size_t most);
  // Among all that it has, which it reads.
  Task<std::set<JobId>> Find(const Tenant& tenant, std::function<bool(const QueuedJob&)> wanted);
  // Of every tenant whose streams can be read, in a few requests.
  struct Count {
    uint64_t jobs = 0;
    uint64_t batches = 0;
  };
  Task<std::map<Tenant, Count>> CountUnfinished();

  static std::string InboxSubject(std::string_view tenant) {
    return Format("bulkhead.jobs.{}", tenant);
  }
  static std::string InboxStream(const Tenant& tenant) { return "bulkhead_inbox_" + tenant.str(); }
  static std::string QueueStream(const Tenant& tenant, QueueLane lane = QueueLane::kNormal);
  static std::optional<TenantLane> LaneOfStream(std::string_view stream);

 private:
  StreamSpec SpecOf(const Tenant& tenant, QueueLane lane) const;
  Task<uint64_t> CountJobs(const Tenant& tenant);

  JetStream& jetstream_;
  const Quotas& quotas_;
};

}  // namespace bulkhead
