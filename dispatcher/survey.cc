#include "dispatcher/survey.h"

#include "base/metrics.h"
#include "store/quota.h"
#include "warmpool/sizing.h"

namespace bulkhead {
namespace {

// The jobs that could be running if there were room. More workers do not help one over its quota.
Task<uint64_t> SurveyQueues(Store& store, const Config& config, const std::set<Tenant>& tenants) {
  static Gauge unfinished("bulkhead_jobs_unfinished", "Jobs that are queued or running.");
  uint64_t runnable = 0;
  for (const Tenant& tenant : tenants) {
    const uint32_t jobs = (co_await store.jobs.queue().Status(tenant)).unfinished();
    unfinished.Set(jobs, {{"tenant", tenant.str()}});
    runnable += std::min(jobs, MostVms(QuotaOf(config, tenant), config.worker()));
  }
  co_return runnable;
}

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
  // Through an outage the last figures stand, so that no autoscaler takes it for a lull.
  for (;; co_await Sleep(registry.reachable() ? 2s : 50ms)) {
    if (co_await Failure(registry.Ping())) continue;
    std::optional<uint64_t> runnable;
    co_await Failure(StoreResult(SurveyQueues(store, config, tenants), runnable));
    if (runnable) co_await Failure(SurveyFleet(registry, config, *runnable));
  }
}

}  // namespace bulkhead
