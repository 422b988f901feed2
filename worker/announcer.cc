#include "worker/announcer.h"

#include <cmath>

#include "base/log.h"
#include "base/metrics.h"
#include "warmpool/sizing.h"

namespace bulkhead {
namespace {

constexpr Duration kLongestDelay = 10ms;

class WorkerGauges {
 public:
  void Show(const WorkerStatus& status) {
    running_.Set(status.running());
    sandboxes_.Set(status.sandboxes());
    load_.Set(status.load());
    for (auto& [name, pool] : pools_) pool = {};
    for (const TemplateStatus& each : status.templates()) {
      // Metrics need no key, so they name nothing of a tenant's.
      auto& [ready, target] = pools_[each.tenant().empty() ? each.name() : "custom"];
      ready += each.ready();
      target += each.target();
    }
    for (const auto& [name, pool] : pools_) {
      ready_.Set(pool.first, {{"template", name}});
      target_.Set(pool.second, {{"template", name}});
    }
  }

 private:
  Gauge running_{"bulkhead_jobs_running", "Jobs that this worker runs."};
  Gauge sandboxes_{"bulkhead_sandboxes_running", "Sandboxes that this worker runs."};
  Gauge load_{"bulkhead_worker_load", "The share of this worker that its work needs."};
  Gauge ready_{"bulkhead_pool_ready", "Slots that are ready."};
  Gauge target_{"bulkhead_pool_target", "Slots that are to be ready."};
  std::map<std::string, std::pair<uint32_t, uint32_t>> pools_;
};

}  // namespace

Task<> Announcer::Run() {
  Admission& admission = context_.admission;
  Offer offer{.default_size = DefaultSize(admission.worker()),
              .vmms = context_.machines.backends().Abilities()};
  WorkerGauges gauges;
  for (bool reachable = true, first = true;; first = false) {
    const Resources unpromised = CapacityOf(admission.worker()) - admission.charged();
    context_.pools.SetTargets(admission.closed() ? 0 : SlotLimit(unpromised.memory_mib));
    offer.status = Status();
    offer.free = admission.Free();
    offer.free_jobs = admission.FreeJobs();
    offer.usage = admission.usage();
    offer.seen_claims = admission.TakeClaims();
    gauges.Show(offer.status);
    const bool room_grew = admission.TakeNewsOfRoom() || first;

    const auto error = co_await Failure(registry_.Announce(id_, offer));
    if (error && reachable) LogWarning("cannot announce to Redis", {{"error", error->what()}});
    reachable = !error;
    if (room_grew) context_.store.nats.Publish({.subject = Registry::kRoomSubject});

    const bool current =
        !admission.has_news() && Status().SerializeAsString() == offer.status.SerializeAsString();
    if (current) co_await Within(reachable ? 1s : 100ms, context_.changed);
    // Claims stand in for what has been taken, so only more room is worth a short job's CPU.
    for (const Stopwatch waited; !admission.room_grew() && waited.Elapsed() < kLongestDelay;)
      co_await Within(kLongestDelay - waited.Elapsed(), context_.changed);
  }
}

WorkerStatus Announcer::Status() const {
  const Admission& admission = context_.admission;
  const Config::Worker& worker = admission.worker();
  WorkerStatus status;
  status.set_name(id_.name());
  status.set_vmm(backend_.name);
  status.set_accelerator(backend_.accelerator);
  status.set_running(jobs_.size());
  status.set_sandboxes(sandboxes_.size());
  status.set_draining(admission.closed());
  for (TemplateStatus& each : context_.pools.Status()) *status.add_templates() = std::move(each);

  SetSize(*status.mutable_used(), admission.charged());
  SetSize(*status.mutable_capacity(), CapacityOf(worker));
  SetSize(*status.mutable_largest(), admission.Largest());
  SetSize(*status.mutable_room(), LargestIn(admission.Free(), status.largest().disk_mib()));
  status.set_free_memory_mib(status.room().memory_mib());
  status.set_free(
      std::min(admission.FreeJobs(), ChargeFor(DefaultSize(worker)).TimesIn(admission.Free())));
  status.set_places(JobLimit(worker));
  status.set_cpu_overcommit(worker.cpu_overcommit());
  status.set_disk_overcommit(worker.disk_overcommit());

  Workload workload{.jobs = jobs_.JobsAtOnce(), .charged = admission.charged()};
  context_.pools.AddTo(workload);
  // Rounded, so that the mere passing of time is seldom news.
  status.set_load(std::round(100 * LoadOf(worker, workload)) / 100);
  status.set_job_seconds(Seconds(jobs_.JobTime()));
  return status;
}

}  // namespace bulkhead
