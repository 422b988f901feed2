#include "worker/shift.h"

#include "base/defer.h"
#include "base/log.h"
#include "base/metrics.h"
#include "warmpool/sizing.h"
#include "warmpool/worker_client.h"
#include "worker/builder/builds.h"

namespace bulkhead {
namespace {

AttemptStatus StatusOf(AttemptStatus::State state) {
  AttemptStatus status;
  status.set_state(state);
  return status;
}

}  // namespace

Shift::Shift(const WorkerMeans& means, Registry& registry, const Vmm& vmm, WorkerId id,
             std::string token)
    : means_(means),
      registry_(registry),
      vmm_(vmm),
      id_(std::move(id)),
      residence_(means, id_),
      desk_(residence_, std::move(token), [this](const std::string& claim) { NoteClaim(claim); }) {}

Task<> Shift::Run(Fd listener) {
  const auto requests = means_.store.nats.Subscribe(
      WorkerSubject(id_, "*"),
      [this](NatsMessage request) { tasks_.Spawn(Answer(std::move(request))); });
  co_await Race(KeepAnnouncing(), desk_.Serve(std::move(listener)), RunBuilds(means_, id_));
}

Task<> Shift::Answer(NatsMessage request) {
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
  means_.store.nats.Publish({.subject = request.reply_to, .data = std::move(reply)});
}

Task<AttemptStatus> Shift::Start(StartRequest request) {
  NoteClaim(request.claim());
  const JobKey key{Tenant(request.tenant()), JobId(request.record().job().id())};
  if (!attempts_.contains(key)) {
    if (FreePlaces() == 0 || !means_.room.Fits(request.memory_mib()))
      co_return StatusOf(AttemptStatus::BUSY);
    attempts_[key] = std::make_shared<Attempt>(means_, residence_, id_, std::move(request));
    tasks_.Spawn(RunAttempt(attempts_[key]));
  }
  co_return co_await Await(key);
}

Task<> Shift::RunAttempt(std::shared_ptr<Attempt> attempt) {
  const Defer forget([&] {
    attempts_.erase(attempt->key());
    room_grew_ = true;
    means_.changed.Notify();
  });
  co_await attempt->Run();
}

Task<AttemptStatus> Shift::Await(const JobKey& key) {
  const auto found = attempts_.find(key);
  if (found == attempts_.end()) co_return StatusOf(AttemptStatus::ABSENT);
  const std::shared_ptr<Attempt> attempt = found->second;
  const bool over = co_await Within(kWorkerPollTime, attempt->WaitUntilOver());
  co_return StatusOf(over ? AttemptStatus::ABSENT : AttemptStatus::RUNNING);
}

Task<OutputReply> Shift::Output(const OutputRequest& request) {
  const auto found = attempts_.find({Tenant(request.tenant()), JobId(request.id())});
  if (found == attempts_.end()) co_return OutputReply();
  const std::shared_ptr<Attempt> attempt = found->second;
  co_return co_await attempt->ReadOutput(request);
}

void Shift::NoteClaim(const std::string& claim) {
  seen_claims_.push_back(claim);
  means_.changed.Notify();
}

uint32_t Shift::FreePlaces() const {
  return bulkhead::FreePlaces(means_.config.worker(), attempts_.size(), means_.room.used_mib());
}

WorkerStatus Shift::Status() const {
  WorkerStatus status;
  status.set_name(id_.name());
  status.set_vmm(vmm_.name());
  status.set_accelerator(vmm_.accelerator());
  status.set_running(attempts_.size());
  status.set_free(FreePlaces());
  status.set_free_memory_mib(LargestVm(means_.config.worker(), means_.room.used_mib()));
  status.set_sandboxes(residence_.size());
  for (TemplateStatus& each : means_.pools.Status()) *status.add_templates() = std::move(each);
  return status;
}

Task<> Shift::KeepAnnouncing() {
  Gauge running("bulkhead_jobs_running", "Jobs that this worker runs.");
  Gauge sandboxes("bulkhead_sandboxes_running", "Sandboxes that this worker runs.");
  Gauge ready("bulkhead_pool_ready", "Slots that are ready.");
  std::map<std::string, uint32_t> slots;  // Metrics need no key, so they name nothing of a tenant's.
  for (bool reachable = true;;) {
    means_.pools.SetTargets(SlotLimit(means_.config.worker(), means_.room.used_mib()));
    const WorkerStatus status = Status();
    running.Set(status.running());
    sandboxes.Set(status.sandboxes());
    for (auto& [name, count] : slots) count = 0;
    for (const TemplateStatus& each : status.templates())
      slots[each.tenant().empty() ? each.name() : "custom"] += each.ready();
    for (const auto& [name, count] : slots) ready.Set(count, {{"template", name}});

    const bool news = std::exchange(room_grew_, false);
    const auto error =
        co_await Failure(registry_.Announce(id_, status, std::exchange(seen_claims_, {})));
    if (error && reachable) LogWarning("cannot announce to Redis", {{"error", error->what()}});
    reachable = !error;
    if (news) means_.store.nats.Publish({.subject = Registry::kRoomSubject});

    const bool current = seen_claims_.empty() && !room_grew_ &&
                         Status().SerializeAsString() == status.SerializeAsString();
    if (current) co_await Within(reachable ? 1s : 100ms, means_.changed);
  }
}

}  // namespace bulkhead
