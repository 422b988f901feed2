#include "dispatcher/dispatcher.h"

#include <set>

#include "base/log.h"
#include "base/metrics.h"
#include "base/monitor.h"
#include "dispatcher/intake.h"
#include "dispatcher/shepherd.h"
#include "dispatcher/snapshot_sweep.h"

namespace bulkhead {
namespace {

class Dispatcher {
 public:
  explicit Dispatcher(const Config& config)
      : config_(config), store_(config), registry_(config.redis().url()) {}

  Task<> Run() {
    co_await store_.Open();
    co_await All(FollowTenants(), placement_.Run(), Survey(), RemoveExpiredBlobs(),
                 KeepSweepingSnapshots(store_, config_));
  }

  std::string Obstacle() const {
    if (std::string obstacle = store_.Obstacle(); !obstacle.empty()) return obstacle;
    return registry_.reachable() ? "" : "Redis is not reachable";
  }

 private:
  Task<> FollowTenants() {
    Mailbox<NatsMessage> news;
    const auto subscription = store_.nats.Subscribe(
        JobQueue::kTenantsChanged, [&](NatsMessage message) { news.Push(std::move(message)); });
    TaskSet readers;
    for (;; co_await Within(5s, news.Pop())) {
      for (const Tenant& tenant :
           co_await Retry([this] { return store_.jobs.queue().Tenants(); })) {
        if (!tenants_.insert(tenant).second) continue;
        placement_.AddTenant(tenant);
        readers.Spawn(RunIntake(store_, config_, tenant));
        readers.Spawn(ReadQueue(tenant));
      }
    }
  }

  // A tenant's next job is taken only when its last has found room. The backlog stays in JetStream,
  // for whichever dispatcher gets to it.
  Task<> ReadQueue(Tenant tenant) {
    Consumer consumer(store_.jetstream, JobQueue::QueueStream(tenant));
    Semaphore head_of_queue(1);
    TaskSet shepherds;
    for (;;) {
      Semaphore::Permit turn = co_await head_of_queue.Acquire();
      shepherds.Spawn(
          ShepherdJob(store_, placement_, tenant, co_await consumer.Next(), std::move(turn)));
    }
  }

  Task<> Survey() {
    Gauge unfinished("bulkhead_jobs_unfinished", "Jobs that are queued or running.");
    for (;; co_await Sleep(registry_.reachable() ? 2s : 50ms)) {
      co_await Failure(registry_.Ping());
      for (const Tenant& tenant : tenants_) {
        std::optional<QueueStatus> status;
        co_await Failure(StoreResult(store_.jobs.queue().Status(tenant), status));
        if (status) unfinished.Set(status->unfinished(), {{"tenant", tenant.str()}});
      }
    }
  }

  Task<> RemoveExpiredBlobs() {
    for (;; co_await Sleep(1h)) {
      if (const auto error = co_await Failure(store_.jobs.RemoveExpiredBlobs(WallNow()))) {
        LogWarning("cannot remove expired blobs", {{"error", error->what()}});
      }
    }
  }

  const Config& config_;
  Store store_;
  Registry registry_;
  Placement placement_{registry_, store_.nats};
  std::set<Tenant> tenants_;
};

}  // namespace

Task<> RunDispatcher(Config config) {
  Dispatcher dispatcher(config);
  co_await Race(dispatcher.Run(),
                ServeMonitor(config.monitor().listen(), [&] { return dispatcher.Obstacle(); }));
}

}  // namespace bulkhead
