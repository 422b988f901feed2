#include "dispatcher/dispatcher.h"

#include <malloc.h>

#include <set>

#include "base/crypto.h"
#include "base/log.h"
#include "base/monitor.h"
#include "dispatcher/batch_supervisor.h"
#include "dispatcher/fleet_metrics.h"
#include "dispatcher/intake.h"
#include "dispatcher/job_supervisor.h"
#include "dispatcher/sandbox_recovery.h"
#include "dispatcher/snapshot_sweep.h"
#include "store/jetstream/consumer.h"

namespace bulkhead {
namespace {

class Dispatcher {
 public:
  explicit Dispatcher(const Config& config) : config_(config), store_(config) {}

  Task<> Run() {
    store_.storage_keys.RequireKeyFile();
    co_await store_.Open();
    co_await All(store_.Watch(), FollowLanes(), fleet_.Run(), RunSandboxRecovery(store_, fleet_),
                 PublishFleetMetrics(store_, fleet_.registry(), config_, tenants_),
                 RemoveExpiredBlobs(), KeepSweepingSnapshots(store_, config_));
  }

  std::string Obstacle() const {
    return store_.opened && !fleet_.registry().reachable() ? "Redis is not reachable"
                                                           : store_.Obstacle();
  }

 private:
  Task<> FollowLanes() {
    struct Readers {
      std::set<QueueLane> lanes;
      TaskSet tasks;
    };
    std::map<Tenant, Readers> by_tenant;
    const auto follow = [&](const JobQueue::TenantLane& found) {
      const auto& [tenant, lane] = found;
      if (store_.tenants.IsBeingDeleted(tenant) || !by_tenant[tenant].lanes.insert(lane).second)
        return;
      TaskSet& readers = by_tenant[tenant].tasks;
      readers.Spawn(ReadLane(tenant, lane));
      if (lane != QueueLane::kNormal) return;
      tenants_.insert(tenant);
      fleet_.placement().AddTenant(tenant);
      readers.Spawn(RunIntake(store_, fleet_.placement(), tenant));
      readers.Spawn(KeepCountingJobs(tenant));
    };
    const auto deletions = store_.tenants.OnDeletion([&](const Tenant& tenant) {
      by_tenant.erase(tenant);
      tenants_.erase(tenant);
      fleet_.placement().RemoveTenant(tenant);
    });
    const auto subscription = store_.nats.Subscribe(JobQueue::kLaneAdded, [&](NatsMessage news) {
      if (const auto lane = JobQueue::LaneOfStream(news.data)) follow(*lane);
    });
    for (;; co_await Sleep(5s))  // News can be missed.
      std::ranges::for_each(co_await Retry([this] { return store_.jobs.queue().Lanes(); }), follow);
  }

  Task<> ReadLane(Tenant tenant, QueueLane lane) {
    QueueWindow window(bytes_aside_[tenant], all_bytes_aside_);
    if (lane == QueueLane::kBatches) co_return co_await RunBatches(store_, fleet_, tenant, window);
    Consumer consumer(store_.jetstream, JobQueue::QueueStream(tenant, lane));
    TaskSet supervisors;
    for (;;) {
      auto turn = co_await window.NextTurn();
      auto delivery = co_await consumer.Next(1 + window.free_turns());
      supervisors.Spawn(Supervise(tenant, std::move(delivery), std::move(turn)));
    }
  }

  Task<> Supervise(Tenant tenant, std::unique_ptr<Consumer::Delivery> delivery,
                   std::unique_ptr<QueueWindow::Turn> turn) {
    co_await SuperviseJob(store_, fleet_, tenant, FromStored<QueuedJob>(delivery->data()), *turn);
    delivery->Ack();
  }

  Task<> KeepCountingJobs(Tenant tenant) {
    for (;;) {
      co_await Sleep(30s + static_cast<int>(RandomNumber() % 60) * 1s);  // Not all tenants at once.
      if (const auto error = co_await Failure(store_.metering.CountJobs(tenant)))
        LogWarning("cannot count jobs yet", {{"tenant", tenant.str()}, {"error", error->what()}});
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
  Fleet fleet_{store_};
  std::map<Tenant, size_t> bytes_aside_;
  size_t all_bytes_aside_ = 0;
  std::set<Tenant> tenants_;
};

}  // namespace

Task<> RunDispatcher(Config config) {
  mallopt(M_ARENA_MAX, 1);  // Or each thread would keep the memory of a pack that it has read.
  Dispatcher dispatcher(config);
  co_await Race(dispatcher.Run(),
                ServeMonitor(config.monitor().listen(), [&] { return dispatcher.Obstacle(); }));
}

}  // namespace bulkhead
