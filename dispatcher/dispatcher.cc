#include "dispatcher/dispatcher.h"

#include <set>

#include "base/log.h"
#include "base/monitor.h"
#include "dispatcher/fleet_metrics.h"
#include "dispatcher/intake.h"
#include "dispatcher/job_supervisor.h"
#include "dispatcher/sandbox_recovery.h"
#include "dispatcher/snapshot_sweep.h"

namespace bulkhead {
namespace {

class Dispatcher {
 public:
  explicit Dispatcher(const Config& config) : config_(config), store_(config) {}

  Task<> Run() {
    store_.storage_keys.RequireKeyFile();
    co_await store_.Open();
    co_await All(store_.Watch(), FollowTenants(), fleet_.Run(), RunSandboxRecovery(store_, fleet_),
                 PublishFleetMetrics(store_, fleet_.registry(), config_, tenants_),
                 RemoveExpiredBlobs(), KeepSweepingSnapshots(store_, config_));
  }

  std::string Obstacle() const {
    return store_.opened && !fleet_.registry().reachable() ? "Redis is not reachable"
                                                           : store_.Obstacle();
  }

 private:
  Task<> FollowTenants() {
    TaskSet readers;
    const auto follow = [&](const Tenant& tenant) {
      if (!tenants_.insert(tenant).second) return;
      fleet_.placement().AddTenant(tenant);
      readers.Spawn(RunIntake(store_, fleet_.placement(), tenant));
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

  Task<> ReadQueue(Tenant tenant) {
    Consumer consumer(store_.jetstream, JobQueue::QueueStream(tenant));
    QueueWindow window(bytes_aside_);
    TaskSet supervisors;
    for (;;) {
      auto turn = co_await window.NextTurn();
      auto delivery = co_await consumer.Next(1 + window.free_turns());
      supervisors.Spawn(SuperviseJob(store_, fleet_, tenant, std::move(delivery), std::move(turn)));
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
  size_t bytes_aside_ = 0;
  std::set<Tenant> tenants_;
};

}  // namespace

Task<> RunDispatcher(Config config) {
  Dispatcher dispatcher(config);
  co_await Race(dispatcher.Run(),
                ServeMonitor(config.monitor().listen(), [&] { return dispatcher.Obstacle(); }));
}

}  // namespace bulkhead
