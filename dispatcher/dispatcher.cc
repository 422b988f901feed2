#include "dispatcher/dispatcher.h"

#include <set>

#include "base/log.h"
#include "base/monitor.h"
#include "dispatcher/fleet_metrics.h"
#include "dispatcher/intake.h"
#include "dispatcher/job_supervisor.h"
#include "dispatcher/snapshot_sweep.h"

namespace bulkhead {
namespace {

class Dispatcher {
 public:
  explicit Dispatcher(const Config& config)
      : config_(config), store_(config), registry_(config.redis()) {}

  Task<> Run() {
    co_await store_.Open();
    co_await All(store_.Watch(), FollowTenants(), placement_.Run(),
                 PublishFleetMetrics(store_, registry_, config_, tenants_), RemoveExpiredBlobs(),
                 KeepSweepingSnapshots(store_, config_));
  }

  std::string Obstacle() const {
    return store_.opened && !registry_.reachable() ? "Redis is not reachable" : store_.Obstacle();
  }

 private:
  Task<> FollowTenants() {
    TaskSet readers;
    const auto follow = [&](const Tenant& tenant) {
      if (!tenants_.insert(tenant).second) return;
      placement_.AddTenant(tenant);
      readers.Spawn(RunIntake(store_, config_, tenant));
      readers.Spawn(ReadQueue(tenant));
    };
    const auto subscription = store_.nats.Subscribe(JobQueue::kTenantAdded, [&](NatsMessage news) {
      if (Tenant::IsValid(news.data)) follow(Tenant(news.data));
    });
    for (;; co_await Sleep(5s)) {  // News can be missed.
      std::ranges::for_each(co_await Retry([this] { return store_.jobs.queue().Tenants(); }),
                            follow);
    }
  }

  // Only the head of a tenant's queue waits for room here. The backlog stays in JetStream, for
  // whichever dispatcher gets to it.
  Task<> ReadQueue(Tenant tenant) {
    constexpr size_t kHeadOfQueue = 32;
    Consumer consumer(store_.jetstream, JobQueue::QueueStream(tenant));
    Semaphore head_of_queue(kHeadOfQueue);
    TaskSet supervisors;
    for (;;) {
      Semaphore::Permit turn = co_await head_of_queue.Acquire();
      auto delivery = co_await consumer.Next(1 + head_of_queue.available());
      supervisors.Spawn(SuperviseJob({config_, store_, placement_}, tenant, std::move(delivery),
                                     std::move(turn)));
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
