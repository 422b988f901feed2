#include "worker/worker.h"

#include <sys/utsname.h>

#include "base/crypto.h"
#include "base/log.h"
#include "base/monitor.h"
#include "base/text/text.h"
#include "store/store.h"
#include "warmpool/sizing.h"
#include "worker/backends/choice.h"
#include "worker/lease_session.h"
#include "worker/link_listener.h"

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

  Task<> Run() {
    const Path folder = Path(config_.storage().data_dir()) / "workers" / id_.name();
    MakeFolder(folder);
    const std::optional<Fd> lock = TryLock(folder / "lock");
    if (!lock) Fail(Code::kConflict, "the worker {} runs already; set worker.name", id_.name());
    for (const char* left_by_a_crash : {"vms", "jails"}) RemoveTree(folder / left_by_a_crash);

    const Image image = co_await EnsureBaseImage(config_.storage().cache_dir());
    const VmmChoice choice = co_await ChooseVmm(config_, image, folder / "jails");
    co_await LogChoice(choice);
    Signal changed;
    TemplateCache templates(*choice.vmm, image, config_, store_.jetstream, *store_.blobs, folder);
    Pools pools(templates, config_, folder / "vms", changed);
    co_await pools.Open(Tenant("default"), "base");
    SnapshotCatalog catalog(store_.jetstream, *store_.blobs);
    Checkpoints checkpoints(templates, catalog, id_.name(), folder / "vms");
    Admission room(config_.worker(), changed);
    const WorkerContext context{config_, store_, catalog, templates, checkpoints,
                                pools,   room,   lease_,  changed};
    co_await store_.Open();
    co_await All(pools.Tend(), RunSessions(context, *choice.vmm));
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
  Task<> RunSessions(const WorkerContext& context, const Vmm& vmm) {
    const Fd listener = Listen(config_.worker().listen());
    while (!stopping_.is_set()) {
      id_.set_instance(RandomHex(8));
      const LinkListener entrance(config_.worker(), LocalEndpoint(listener),
                                  store_.nats.own_host());
      co_await Retry([&] { return lease_.Acquire(id_, entrance.lease); });

      in_session_ = true;
      LeaseSession shift(context, registry_, vmm, id_, entrance.handshake);
      const auto wind_down = [&]() -> Task<> {
        co_await stopping_.Wait();
        co_await Race(shift.Drain(), LosePatienceWithNats());
      };
      const bool superseded = co_await Race(lease_.Keep(), ReportLapses(context.changed),
                                            shift.Run(Duplicate(listener)), wind_down()) == 0;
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

Task<> RunWorker(Config config, Task<> stop) {
  *config.mutable_worker() = WithHostShare(config.worker(), ThisHost());
  Worker worker(config);
  co_await Race(worker.Run(), worker.DrainAfter(std::move(stop)),
                ServeMonitor(config.monitor().listen(), [&] { return worker.Obstacle(); }));
  co_await Within(1s, worker.Resign());
}

Task<> PrepareBaseTemplate(Config config) {
  const Image image = co_await EnsureBaseImage(config.storage().cache_dir());
  const VmmChoice choice = co_await ChooseVmm(config, image);
  co_await TemplateSnapshot::Load(
      {*choice.vmm, image, "base", BaseBlueprint(image, config.worker()),
       Path(config.storage().cache_dir()) / "snapshots", choice.jailer->folder()},
      [](const std::string& line) {
        LogInfo("preparing the base template", {{"progress", line}});
      });
}

}  // namespace bulkhead
