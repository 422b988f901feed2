#include "worker/lease_session.h"

#include <cmath>

#include "base/defer.h"
#include "base/log.h"
#include "base/metrics.h"
#include "warmpool/sizing.h"
#include "warmpool/worker_client.h"
#include "worker/builds/builds.h"

namespace bulkhead {
namespace {

AttemptStatus StatusOf(AttemptStatus::State state) {
  AttemptStatus status;
  status.set_state(state);
  return status;
}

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

LeaseSession::LeaseSession(const WorkerContext& context, Registry& registry, WorkerId id,
                           const Handshake& handshake)
    : context_(context),
      registry_(registry),

      id_(std::move(id)),
      sandboxes_(context, id_),
      desk_(sandboxes_, handshake, [this](const std::string& claim) { NoteClaim(claim); }) {}

Task<> LeaseSession::Run(Fd listener) {
  const auto requests = context_.store.nats.Subscribe(
      WorkerSubject(id_, "*"),
      [this](NatsMessage request) { tasks_.Spawn(Answer(std::move(request))); });
  co_await Race(KeepAnnouncing(), desk_.Serve(std::move(listener)), BuildUntilDrained());
}

// An interrupted build begins again, here or elsewhere, from its cached steps.
Task<> LeaseSession::BuildUntilDrained() {
  while (!draining_.is_set()) {
    co_await context_.lease.WaitUntilValid();
    co_await Race(RunBuilds(context_, id_), draining_.Wait(),
                  context_.lease.WaitForEndOf(context_.lease.term()));
  }
  co_await Forever();
}

Task<> LeaseSession::Drain() {
  const Time deadline = Now() + context_.config.worker().drain_timeout_ms() * 1ms;
  LogInfo("draining", {{"jobs", attempts_.size()}, {"sandboxes", sandboxes_.size()}});
  draining_.Set();
  context_.changed.Notify();
  co_await sandboxes_.Evacuate(deadline);
  while (!attempts_.empty() && Now() < deadline)
    co_await Within(deadline - Now(), context_.changed);
}

Task<> LeaseSession::Answer(NatsMessage request) {
  std::string reply;
  if (request.subject.ends_with(".start")) {
    reply = (co_await Start(FromBinary<StartRequest>(request.data))).SerializeAsString();
  } else if (request.subject.ends_with(".await")) {
    const auto awaited = FromBinary<AwaitRequest>(request.data);
    reply = (co_await Await({Tenant(awaited.tenant()), JobId(awaited.id())})).SerializeAsString();
  } else if (request.subject.ends_with(".output")) {
    reply = (co_await Output(FromBinary<OutputRequest>(request.data))).SerializeAsString();
  } else {
    co_return;
  }
  context_.store.nats.Publish({.subject = request.reply_to, .data = std::move(reply)});
}

Task<AttemptStatus> LeaseSession::Start(StartRequest request) {
  NoteClaim(request.claim());
  const JobKey key{Tenant(request.tenant()), JobId(request.record().job().id())};
  if (!attempts_.contains(key)) {
    if (FreePlaces() == 0 || !context_.room.Fits(request.memory_mib()))
      co_return StatusOf(AttemptStatus::BUSY);
    attempts_[key] = std::make_shared<Attempt>(context_, sandboxes_, id_, std::move(request));
    tasks_.Spawn(RunAttempt(attempts_[key]));
  }
  co_return co_await Await(key);
}

Task<> LeaseSession::RunAttempt(std::shared_ptr<Attempt> attempt) {
  const Defer forget([&] {
    attempts_.erase(attempt->key());
    job_seconds_.Add(Now(), Seconds(attempt->age()));
    job_time_.Add(attempt->age());
    room_grew_ = true;
    context_.changed.Notify();
  });
  co_await attempt->Run();
}

Task<AttemptStatus> LeaseSession::Await(const JobKey& key) {
  const auto found = attempts_.find(key);
  if (found == attempts_.end()) co_return StatusOf(AttemptStatus::ABSENT);
  const std::shared_ptr<Attempt> attempt = found->second;
  if (!co_await Within(kWorkerPollTime, attempt->WaitUntilOver()))
    co_return StatusOf(AttemptStatus::RUNNING);
  AttemptStatus status = StatusOf(AttemptStatus::ABSENT);
  if (IsFinished(attempt->record())) *status.mutable_finished() = attempt->record();
  co_return status;
}

Task<OutputReply> LeaseSession::Output(const OutputRequest& request) {
  const auto found = attempts_.find({Tenant(request.tenant()), JobId(request.id())});
  if (found == attempts_.end()) co_return OutputReply();
  const std::shared_ptr<Attempt> attempt = found->second;
  co_return co_await attempt->ReadOutput(request);
}

void LeaseSession::NoteClaim(const std::string& claim) {
  seen_claims_.push_back(claim);
  context_.changed.Notify();
}

uint32_t LeaseSession::FreePlaces() const {
  if (draining_.is_set() || !context_.lease.valid()) return 0;
  return bulkhead::FreePlaces(context_.config.worker(), attempts_.size(), context_.room.used_mib());
}

WorkerStatus LeaseSession::Status() const {
  WorkerStatus status;
  status.set_name(id_.name());
  status.set_vmm(backend_.name);
  status.set_accelerator(backend_.accelerator);
  status.set_running(attempts_.size());
  status.set_free(FreePlaces());
  status.set_free_memory_mib(LargestVm(context_.config.worker(), context_.room.used_mib()));
  status.set_sandboxes(sandboxes_.size());
  for (TemplateStatus& each : context_.pools.Status()) *status.add_templates() = std::move(each);
  status.set_draining(draining_.is_set());
  status.set_places(JobLimit(context_.config.worker()));

  Workload workload{.jobs = std::max<double>(status.running(), job_seconds_.PerSecond(Now())),
                    .used_mib = context_.room.used_mib()};
  context_.pools.AddTo(workload);
  // Jobs that still run take at least as long as they have so far.
  Duration ages{};
  for (const auto& [key, attempt] : attempts_) ages += attempt->age();
  const Duration job_time = std::max<Duration>(
      job_time_.ValueOr(1s),
      std::chrono::floor<std::chrono::seconds>(ages / std::max(status.running(), 1U)));
  // Rounded, so that the mere passing of time is seldom news.
  status.set_load(std::round(100 * LoadOf(context_.config.worker(), workload)) / 100);
  status.set_job_seconds(Seconds(job_time));
  return status;
}

Task<> LeaseSession::KeepAnnouncing() {
  Offer offer{.default_memory_mib = context_.config.worker().vm_memory_mib(),
              .vmms = context_.machines.Fingerprints()};
  WorkerGauges gauges;
  for (bool reachable = true;;) {
    context_.pools.SetTargets(
        draining_.is_set() ? 0 : SlotLimit(context_.config.worker(), context_.room.used_mib()));
    offer.status = Status();
    offer.usage = context_.room.usage();
    offer.seen_claims = std::exchange(seen_claims_, {});
    gauges.Show(offer.status);

    const bool news = std::exchange(room_grew_, false);
    const auto error = co_await Failure(registry_.Announce(id_, offer));
    if (error && reachable) LogWarning("cannot announce to Redis", {{"error", error->what()}});
    reachable = !error;
    if (news) context_.store.nats.Publish({.subject = Registry::kRoomSubject});

    const bool current = seen_claims_.empty() && !room_grew_ &&
                         Status().SerializeAsString() == offer.status.SerializeAsString();
    if (current) co_await Within(reachable ? 1s : 100ms, context_.changed);
  }
}

}  // namespace bulkhead
