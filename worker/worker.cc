#include "worker/worker.h"

#include <sys/utsname.h>

#include "base/crypto.h"
#include "base/log.h"
#include "base/monitor.h"
#include "base/text/text.h"
#include "store/store.h"
#include "warmpool/sizing.h"
#include "worker/lease_session.h"
#include "worker/link_listener.h"
#include "worker/usage_reporter.h"

namespace bulkhead {
namespace {

WorkerName NameOf(const Config::Worker& config) {
  if (!config.name().empty()) return WorkerName(config.name());
  utsname host{};
  uname(&host);
  return WorkerName(ReplaceAll(host.nodename, ".", "-"));
}

class Worker {
 public:
  explicit Worker(const Config& config)
      : config_(config), store_(config), registry_(config.redis()) {
    id_.set_name(NameOf(config.worker()).str());
    if (JobLimit(config.worker()) == 0) {
      Fail(Code::kInvalidArgument,
           "{} MiB is too little for one VM of {} MiB; see worker.memory_mib",
           config.worker().memory_mib(), config.worker().vm_memory_mib());
    }
  }

  Task<> Run(const BackendsOpener& open_backends) {
    store_.storage_keys.RequireKeyFile();
    const Path folder = Path(config_.storage().data_dir()) / "workers" / id_.name();
    MakeFolder(folder);
    const std::optional<Fd> lock = TryLock(folder / "lock");
    if (!lock) Fail(Code::kConflict, "the worker {} runs already; set worker.name", id_.name());
    RemoveTree(folder / "vms");  // Of a worker that crashed.

    TemplateCache templates(config_, store_, folder);
    ContentStore contents(store_);
    MountSource mounts(store_, contents, folder / "vms");
    const Backends backends =
        co_await open_backends({config_, templates, contents, mounts.drives(), id_.name(), folder});
    Signal changed;
    Admission admission(config_.worker(), folder, lease_, changed);
    Pools pools(backends, templates, mounts.drives(), config_, folder / "vms", changed);
    co_await pools.Open(Tenant("default"), "base");
    Machines machines(backends, pools, mounts);
    const WorkerContext context{config_,   store_,   contents, contents.catalog(),
                                templates, machines, pools,    admission,
                                lease_,    changed};
    co_await store_.Open();
    UsageReporter usage(store_, admission.meter());
    co_await All(pools.Tend(), admission.KeepMeasuring(), usage.KeepReporting(),
                 RunSessions(context, usage));
  }

  Task<> DrainAfter(Task<> stop) {
    co_await stop;
    stopping_.Set();
    while (in_session_) co_await Sleep(10ms);
  }

  // So that dispatchers need not wait for the lease to expire.
  Task<> Resign() {
    if (id_.instance().empty()) co_return;
    co_await All(Failure(registry_.Withdraw(id_)), Failure(lease_.Release()));
  }

  std::string Obstacle() const {
    if (id_.instance().empty()) return "the base template is being prepared";
    if (stopping_.is_set()) return "the worker is draining";
    if (!in_session_ || !lease_.valid()) return "the worker has no lease";
    return registry_.reachable() ? store_.Obstacle() : "Redis is not reachable";
  }

 private:
  Task<> RunSessions(const WorkerContext& context, UsageReporter& usage) {
    const Fd listener = Listen(config_.worker().listen());
    while (!stopping_.is_set()) {
      id_.set_instance(RandomHex(8));
      const LinkListener links(config_.worker(), LocalEndpoint(listener), store_.nats.own_host());
      co_await Retry([&] { return lease_.Acquire(id_, links.lease); });

      in_session_ = true;
      LeaseSession session(context, registry_, id_, links.handshake);
      const auto wind_down = [&]() -> Task<> {
        co_await stopping_.Wait();
        co_await Race(session.Drain(), LosePatienceWithNats());
        co_await Within(2s, usage.Report());
      };
      const bool superseded = co_await Race(lease_.Keep(), ReportLapses(context.changed),
                                            session.Run(Duplicate(listener)), wind_down()) == 0;
      in_session_ = false;
      if (superseded) {
        LogWarning("lost the lease and stopped its VMs; another worker has the name",
                   {{"worker", id_.name()}});
      }
    }
  }

  Task<> ReportLapses(Signal& changed) {
    for (;;) {
      co_await lease_.WaitForEndOf(lease_.term());
      LogWarning("cannot renew the lease, so sandboxes and jobs with egress are suspended",
                 {{"worker", id_.name()}, {"error", store_.leases.write_failure()}});
      changed.Notify();
      co_await lease_.WaitUntilValid();
      LogInfo("holds the lease again", {{"worker", id_.name()}});
      changed.Notify();
    }
  }

  // Without NATS, a worker that stops can save nothing.
  Task<> LosePatienceWithNats() {
    do {
      co_await lease_.WaitForEndOf(lease_.term());
    } while (co_await Within(std::max<Duration>(config_.worker().drain_timeout_ms() * 1ms, 10s),
                             lease_.WaitUntilValid()));
  }

  const Config& config_;
  Store store_;
  HeldLease lease_{store_.leases};
  Registry registry_;
  WorkerId id_;
  bool in_session_ = false;
  Event stopping_;
};

}  // namespace

Task<> RunWorker(Config config, Task<> stop, BackendsOpener open_backends) {
  *config.mutable_worker() = WithHostShare(config.worker(), ThisHost());
  Worker worker(config);
  co_await Race(worker.Run(open_backends), worker.DrainAfter(std::move(stop)),
                ServeMonitor(config.monitor().listen(), [&] { return worker.Obstacle(); }));
  co_await Within(1s, worker.Resign());
}

}  // namespace bulkhead
