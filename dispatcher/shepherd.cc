#include "dispatcher/shepherd.h"

#include "base/crypto.h"
#include "base/log.h"
#include "base/metrics.h"
#include "warmpool/worker_client.h"

namespace bulkhead {
namespace {

struct ShepherdMetrics {
  Counter finished{"bulkhead_jobs_finished_total", "Results published."};
  Counter abandoned{"bulkhead_attempts_abandoned_total", "Attempts whose worker or VM went away."};
};

class Shepherd {
 public:
  Shepherd(Store& store, Placement& placement, const Tenant& tenant, QueuedJob queued,
           Semaphore::Permit turn)
      : store_(store),
        placement_(placement),
        key_{tenant, JobId(queued.record().job().id())},
        queued_(std::move(queued)),
        turn_(std::move(turn)) {}

  Task<> Run(Consumer::Delivery& delivery) {
    while (!done_) {
      if (const auto error = co_await Failure(Step())) {
        LogWarning("will try again", {{"job", key_.id.str()}, {"error", error->what()}});
        co_await Sleep(250ms);
      }
    }
    delivery.Ack();
    co_await store_.jobs.DiscardSpec(queued_.spec());
  }

 private:
  Task<> Step() {
    co_await store_.nats.WaitUntilConnected();
    std::optional<StoredJob> found = co_await store_.jobs.Find(key_);
    const StoredJob job =
        found ? std::move(*found)
              : co_await store_.jobs.records(key_.tenant).Create(key_.id.str(), queued_.record());
    if (job->submission() != queued_.record().submission()) {
      done_ = true;  // Another submission won the race for this id, and is in the queue too.
    } else if (IsFinished(job.value)) {
      co_await Publish(job.value);
    } else if (job->job().state() == Job::RUNNING) {
      co_await Follow(job);
    } else {
      co_await Start(job);
    }
  }

  Task<> Start(const StoredJob& job) {
    share_.reset();
    Placement::Place place = co_await placement_.Acquire(key_.tenant, {queued_.template_(), queued_.memory_mib()});
    share_ = std::move(place.share);
    turn_.reset();

    if (!queued_.sandbox_id().empty()) co_await AimAtSandbox(place.claim.worker);

    StartRequest request;
    request.set_tenant(key_.tenant.str());
    *request.mutable_record() = job.value;
    request.set_revision(job.revision);
    *request.mutable_spec() = queued_.spec();
    request.set_memory_mib(queued_.memory_mib());
    request.set_claim(place.claim.id);
    LogDebug("placed a job", {{"job", key_.id.str()}, {"worker", place.claim.worker.name()}});
    WorkerClient worker(store_.nats, place.claim.worker);
    std::optional<AttemptStatus> status;
    if (co_await Failure(StoreResult(worker.Start(request), status))) {
      co_await placement_.Avoid(place.claim.worker);
    } else if (status->state() == AttemptStatus::RUNNING) {
      co_await WorkerLetsGo(place.claim.worker);
    } else if (++refusals_ > 1) {
      co_await Sleep(std::min<Duration>(refusals_ * 50ms, 5s));  // Do not spin on a sick worker.
    }
  }

  // If the sandbox is paused or unknown, the worker that was claimed wakes it or rejects the job.
  Task<> AimAtSandbox(WorkerId& worker) {
    const auto found = co_await store_.sandboxes.records(key_.tenant).Get(queued_.sandbox_id());
    if (found && found->value.has_worker() &&
        co_await store_.leases.IsHeld(found->value.worker())) {
      worker = found->value.worker();
    }
  }

  Task<> Follow(const StoredJob& job) {
    turn_.reset();
    if (!share_) share_ = placement_.Count(key_.tenant);
    co_await WorkerLetsGo(job->worker());

    // A worker records its result before it lets go. So if this applies, there will be none.
    const uint32_t attempt = job->job().attempts();
    const StoredJob after = co_await store_.jobs.Update(
        key_, job, [&](JobRecord& record) { return AbandonAttempt(record, attempt, WallNow()); });
    if (after->job().state() == Job::QUEUED || after->job().result().outcome() == Result::LOST) {
      LogWarning("an attempt was lost",
                 {{"job", key_.id.str()}, {"worker", job->worker().name()}, {"attempt", attempt}});
      metrics().abandoned.Add();
    }
  }

  // Waits until the worker says that it does not run the job, or has lost the right to.
  Task<> WorkerLetsGo(const WorkerId& id) {
    AwaitRequest request;
    request.set_tenant(key_.tenant.str());
    request.set_id(key_.id.str());
    WorkerClient worker(store_.nats, id);
    for (;;) {
      std::optional<AttemptStatus> status;
      if (!co_await Failure(StoreResult(worker.Await(request), status))) {
        if (status->state() != AttemptStatus::RUNNING) co_return;
      } else if (co_await store_.leases.IsHeld(id)) {
        co_await Sleep(100ms);
      } else {
        co_return;
      }
    }
  }

  Task<> Publish(const JobRecord& record) {
    turn_.reset();
    share_.reset();
    if (queued_.has_webhook()) co_await QueueWebhook();
    const uint64_t connection = store_.nats.generation();
    co_await store_.jobs.PublishResult(key_.tenant, record);
    // The acknowledgement may only follow the result on the same connection.
    done_ = connection == store_.nats.generation();
    metrics().finished.Add({{"tenant", key_.tenant.str()},
                            {"outcome", Result::Outcome_Name(record.job().result().outcome())}});
  }

  Task<> QueueWebhook() {
    QueuedWebhook webhook;
    webhook.set_tenant(key_.tenant.str());
    webhook.set_job_id(key_.id.str());
    *webhook.mutable_webhook() = queued_.webhook();
    const std::string identity =
        Format("{} {} {}", key_.tenant.str(), key_.id.str(), queued_.record().submission());
    webhook.set_message_id("msg_" + Sha256Hex(identity).substr(0, 32));
    co_await store_.webhooks.Push(webhook);
  }

  static ShepherdMetrics& metrics() {
    static ShepherdMetrics instance;
    return instance;
  }

  Store& store_;
  Placement& placement_;
  const JobKey key_;
  const QueuedJob queued_;
  Semaphore::Permit turn_;
  Placement::Share share_;
  int refusals_ = 0;
  bool done_ = false;
};

}  // namespace

Task<> ShepherdJob(Store& store, Placement& placement, Tenant tenant,
                   std::unique_ptr<Consumer::Delivery> delivery, Semaphore::Permit turn) {
  Shepherd shepherd(store, placement, tenant, FromStored<QueuedJob>(delivery->data()),
                    std::move(turn));
  co_await shepherd.Run(*delivery);
}

}  // namespace bulkhead
