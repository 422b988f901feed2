#include "dispatcher/fleet_metrics.h"

#include <map>

#include "base/log.h"
#include "base/metrics.h"
#include "model/quota.h"
#include "warmpool/sizing.h"

namespace bulkhead {
namespace {

class QueueMetrics {
 public:
  QueueMetrics(Store& store, const Config& config) : store_(store), config_(config) {}

  // The jobs that could be running if there were room. A queue that cannot be read counts as it
  // last did. `tenants` is a copy, since one that is added meanwhile would seem unreadable.
  Task<uint64_t> Runnable(std::set<Tenant> tenants) {
    const std::map<Tenant, JobQueue::Count> counts = co_await store_.jobs.queue().CountUnfinished();
    std::erase_if(readings_, [&](const auto& reading) {
      const bool deleted = !tenants.contains(reading.first);
      if (deleted) unfinished_.Remove({{"tenant", reading.first.str()}});
      return deleted;
    });
    uint64_t runnable = 0;
    for (const Tenant& tenant : tenants) {
      Reading& reading = readings_[tenant];
      if (counts.contains(tenant)) {
        uint64_t jobs = counts.at(tenant).jobs;
        if (counts.at(tenant).batches > 0)
          jobs += co_await store_.batches.CountUnfinishedJobs(tenant);
        unfinished_.Set(static_cast<double>(jobs), {{"tenant", tenant.str()}});
        // More workers do not help a tenant that is over its quota.
        const uint32_t most = MostVms(store_.quotas.Of(tenant), DefaultSize(config_.worker()));
        reading = {store_.quotas.IsActive(tenant) ? std::min<uint64_t>(jobs, most) : 0};
      } else if (!std::exchange(reading.stale, true)) {
        LogWarning("cannot measure a tenant's queue, and will count it as it last was",
                   {{"tenant", tenant.str()}});
      }
      runnable += reading.runnable;
    }
    co_return runnable;
  }

 private:
  struct Reading {
    uint64_t runnable = 0;
    bool stale = false;
  };

  Store& store_;
  const Config& config_;
  std::map<Tenant, Reading> readings_;
  Gauge unfinished_{"bulkhead_jobs_unfinished", "Jobs that are queued or running."};
};

Task<> MeasureFleet(Registry& registry, const Config& config, uint64_t runnable) {
  static Gauge workers("bulkhead_workers", "Workers that take work.");
  static Gauge wanted("bulkhead_workers_wanted", "Workers that the present demand calls for.");
  static Gauge waiting("bulkhead_jobs_waiting", "Jobs that wait only for a worker to have room.");
  const PoolStatus pool = co_await registry.Status();
  uint64_t running = 0;
  uint32_t working = 0;
  for (const WorkerStatus& worker : pool.workers()) {
    running += worker.running();
    working += !worker.draining();
  }
  const uint64_t backlog = std::max(runnable, running) - running;
  workers.Set(working);
  waiting.Set(static_cast<double>(backlog));
  wanted.Set(WorkersWanted(pool, backlog, config.fleet()));
}

}  // namespace

Task<> PublishFleetMetrics(Store& store, Registry& registry, const Config& config,
                           const std::set<Tenant>& tenants) {
  QueueMetrics queues(store, config);
  // Through an outage the last figures stand, so that no autoscaler takes it for a lull.
  for (;; co_await Sleep(registry.reachable() ? 2s : 50ms)) {
    if (co_await Failure(registry.Ping())) continue;
    std::optional<uint64_t> runnable;
    if (co_await Failure(StoreResult(queues.Runnable(tenants), runnable))) continue;
    if (const auto error = co_await Failure(MeasureFleet(registry, config, *runnable)))
      LogWarning("cannot measure the fleet", {{"error", error->what()}});
  }
}

}  // namespace bulkhead
