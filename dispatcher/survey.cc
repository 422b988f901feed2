#include "dispatcher/survey.h"

#include <map>

#include "base/log.h"
#include "base/metrics.h"
#include "store/quota.h"
#include "warmpool/sizing.h"

namespace bulkhead {
namespace {

class QueueSurvey {
 public:
  QueueSurvey(Store& store, const Config& config) : store_(store), config_(config) {}

  // The jobs that could be running if there were room. A queue that cannot be read counts as it
  // last did. If none can, that is an outage, and there is no figure.
  Task<std::optional<uint64_t>> Runnable(const std::set<Tenant>& tenants) {
    uint64_t runnable = 0;
    bool any_read = tenants.empty();
    for (const Tenant& tenant : tenants) {
      if (!store_.Obstacle().empty()) co_return std::nullopt;
      Reading& reading = readings_[tenant];
      const auto error = co_await Failure(Read(tenant, reading));
      if (error && !reading.stale) {
        LogWarning("cannot measure a tenant's queue, and will count it as it last was",
                   {{"tenant", tenant.str()}, {"error", error->what()}});
      }
      reading.stale = error.has_value();
      any_read |= !reading.stale;
      runnable += reading.runnable;
    }
    co_return any_read ? std::optional(runnable) : std::nullopt;
  }

 private:
  struct Reading {
    uint32_t runnable = 0;
    bool stale = false;
  };

  Task<> Read(const Tenant& tenant, Reading& reading) {
    const uint32_t jobs = (co_await store_.jobs.queue().Status(tenant)).unfinished();
    unfinished_.Set(jobs, {{"tenant", tenant.str()}});
    // More workers do not help a tenant that is over its quota.
    reading.runnable = std::min(jobs, MostVms(QuotaOf(config_, tenant), config_.worker()));
  }

  Store& store_;
  const Config& config_;
  std::map<Tenant, Reading> readings_;
  Gauge unfinished_{"bulkhead_jobs_unfinished", "Jobs that are queued or running."};
};

Task<> SurveyFleet(Registry& registry, const Config& config, uint64_t runnable) {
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

Task<> KeepSurveying(Store& store, Registry& registry, const Config& config,
                     const std::set<Tenant>& tenants) {
  QueueSurvey queues(store, config);
  // Through an outage the last figures stand, so that no autoscaler takes it for a lull.
  for (;; co_await Sleep(registry.reachable() ? 2s : 50ms)) {
    if (co_await Failure(registry.Ping())) continue;
    const std::optional<uint64_t> runnable = co_await queues.Runnable(tenants);
    if (!runnable) continue;
    if (const auto error = co_await Failure(SurveyFleet(registry, config, *runnable)))
      LogWarning("cannot measure the fleet", {{"error", error->what()}});
  }
}

}  // namespace bulkhead
