// Each tenant's queue of jobs. Tenants share no stream, so none can fill another's.
//
// A tenant has two work queues. Its inbox takes whatever NATS clients publish; the dispatcher
// empties it at once, through the same checks as a REST request. Its queue holds checked jobs until
// they have a result.
#pragma once

#include <set>
#include <vector>

#include "model/names.h"
#include "schemas/admin.pb.h"
#include "schemas/config.pb.h"
#include "schemas/store.pb.h"
#include "store/jetstream/jetstream.h"

namespace bulkhead {

class JobQueue {
 public:
  // Published, with its name, whenever a tenant may have been added.
  static constexpr const char* kTenantAdded = "_bulkhead.tenants";

  JobQueue(JetStream& jetstream, Config config)
      : jetstream_(jetstream), config_(std::move(config)) {}

  Task<> AddTenant(const Tenant& tenant);
  Task<std::vector<Tenant>> Tenants();

  // Ends once the job is stored. kExhausted if the queue is full.
  Task<> Push(const Tenant& tenant, const QueuedJob& job);
  Task<QueueStatus> Status(const Tenant& tenant);
  // The jobs that have no result yet, if they are no more than `most`.
  Task<std::optional<std::set<JobId>>> Unfinished(const Tenant& tenant, size_t most);
  // Among all that it has, which it reads.
  Task<std::set<JobId>> Find(const Tenant& tenant, std::function<bool(const QueuedJob&)> wanted);
  // Of every tenant whose streams can be read, in a few requests.
  Task<std::map<Tenant, uint64_t>> CountUnfinished();

  static std::string InboxStream(const Tenant& tenant) { return "bulkhead_inbox_" + tenant.str(); }
  static std::string QueueStream(const Tenant& tenant) { return "bulkhead_queue_" + tenant.str(); }

 private:
  uint32_t LimitOf(const Tenant& tenant) const;

  JetStream& jetstream_;
  const Config config_;
};

}  // namespace bulkhead
