#include "dispatcher/job_supervisor.h"

#include "base/crypto.h"
#include "base/log.h"
#include "base/metrics.h"
#include "model/quota.h"
#include "snapshots/catalog.h"
#include "warmpool/worker_client.h"

namespace bulkhead {
namespace {

struct SupervisorMetrics {
  Counter finished{"bulkhead_jobs_finished_total", "Results published."};
  Counter abandoned{"bulkhead_attempts_abandoned_total", "Attempts whose worker or VM went away."};
};

class JobSupervisor {
 public:
  JobSupervisor(const DispatcherContext& context, const Tenant& tenant, QueuedJob queued,
                Semaphore::Permit turn)
      : config_(context.config),
        store_(context.store),
        placement_(context.placement),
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
    std::optional<Placement::Place> found;
    if (const auto error = co_await Failure(StoreResult(FindPlace(), found))) {
      if (!Search::IsHopeless(*error)) throw Error(*error);
      co_return co_await Reject(job, error->what());
    }
    Placement::Place& place = *found;
    share_ = std::move(place.share);
    turn_.reset();

    // If the sandbox is paused or unknown, the worker that was claimed wakes it or rejects the job.
    if (const auto sandbox = co_await FindSandbox(); sandbox && co_await IsRunning(*sandbox))
      place.claim.worker = sandbox->worker();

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
    } else if (status->has_finished()) {
      co_await Publish(status->finished());
    } else if (status->state() == AttemptStatus::RUNNING) {
      co_await WorkerLetsGo(place.claim.worker);
    } else if (++refusals_ > 1) {
      co_await Sleep(std::min<Duration>(refusals_ * 50ms, 5s));  // Do not spin on a sick worker.
    }
  }

  Task<Placement::Place> FindPlace() {
    const std::optional<SandboxRecord> sandbox = co_await FindSandbox();
    const bool wakes = sandbox && !co_await IsRunning(*sandbox);
    SnapshotCatalog catalog(store_.jetstream, *store_.blobs);
    const auto snapshot = co_await catalog.Find(
        key_.tenant, wakes ? sandbox->sandbox().snapshot_id() : queued_.snapshot_id());
    const VmWanted wanted = WantedFor({.tenant = key_.tenant.str(),
                                       .quota = QuotaOf(config_, key_.tenant),
                                       .pinned_template = queued_.template_(),
                                       .memory_mib = queued_.memory_mib(),
                                       .sandbox = sandbox ? &*sandbox : nullptr,
                                       .snapshot = snapshot ? &snapshot->value : nullptr});
    if (!wakes) co_return co_await placement_.Acquire(key_.tenant, wanted);
    // If another wakes the sandbox, that may use up the very quota that this job waits for.
    std::optional<Placement::Place> place;
    co_await Race(StoreResult(placement_.Acquire(key_.tenant, wanted), place), AwaitWaking());
    co_return place ? std::move(*place) : co_await FindPlace();
  }

  Task<> AwaitWaking() {
    for (;;) {
      co_await Sleep(200ms);
      if (const auto sandbox = co_await FindSandbox(); !sandbox || co_await IsRunning(*sandbox))
        break;
    }
  }

  Task<std::optional<SandboxRecord>> FindSandbox() {
    if (queued_.sandbox_id().empty()) co_return std::nullopt;
    const auto found = co_await store_.sandboxes.records(key_.tenant).Get(queued_.sandbox_id());
    co_return found ? std::optional(found->value) : std::nullopt;
  }

  Task<bool> IsRunning(const SandboxRecord& sandbox) {
    co_return sandbox.has_worker() && co_await store_.leases.IsHeld(sandbox.worker());
  }

  Task<> Reject(const StoredJob& job, std::string why) {
    co_await store_.jobs.Update(key_, job, [&](JobRecord& record) {
      return record.job().state() == Job::QUEUED &&
             FinishJob(record, UnfinishedResult(Result::REJECTED, why), WallNow());
    });
  }

  Task<> Follow(const StoredJob& job) {
    turn_.reset();
    if (!share_) share_ = placement_.Count(key_.tenant);
    co_await WorkerLetsGo(job->worker());

    // A worker records its result before it lets go, and writes the record again if it comes back
    // from a lapse of its lease. So if the record is as it was, the attempt is over for good.
    const uint32_t attempt = job->job().attempts();
    JobRecord abandoned = job.value;
    AbandonAttempt(abandoned, attempt, WallNow());
    if (!co_await store_.jobs.records(key_.tenant).TryPut(key_.id.str(), abandoned, job.revision))
      co_return;
    LogWarning("an attempt was lost",
               {{"job", key_.id.str()}, {"worker", job->worker().name()}, {"attempt", attempt}});
    metrics().abandoned.Add();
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

  static SupervisorMetrics& metrics() {
    static SupervisorMetrics instance;
    return instance;
  }

  const Config& config_;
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

Task<> SuperviseJob(DispatcherContext context, Tenant tenant,
                    std::unique_ptr<Consumer::Delivery> delivery, Semaphore::Permit turn) {
  JobSupervisor supervisor(context, tenant, FromStored<QueuedJob>(delivery->data()),
                           std::move(turn));
  co_await supervisor.Run(*delivery);
}

}  // namespace bulkhead
