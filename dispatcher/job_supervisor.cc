#include "dispatcher/job_supervisor.h"

#include "base/async/task_set.h"
#include "base/defer.h"
#include "base/log.h"
#include "base/metrics.h"
#include "model/isolation.h"
#include "tracing/span.h"

namespace bulkhead {
namespace {

struct SupervisorMetrics {
  Counter finished{"bulkhead_jobs_finished_total", "Results published."};
  Counter abandoned{"bulkhead_attempts_abandoned_total", "Attempts whose worker or VM went away."};
};

// Whether no later try could go better.
bool IsHopeless(const Error& error) {
  using enum Code;
  return std::ranges::count(std::array{kInvalidArgument, kNotFound, kConflict, kDataLoss},
                            error.code()) > 0;
}

class JobSupervisor {
 public:
  JobSupervisor(Store& store, Fleet& fleet, const Tenant& tenant, QueuedJob queued,
                QueueWindow::Turn& turn)
      : store_(store),
        fleet_(fleet),
        key_{tenant, JobId(queued.record().job().id())},
        queued_(std::move(queued)),
        turn_(turn) {}

  Task<bool> Run() {
    while (!done_) {
      if (const auto error = co_await Failure(Step())) {
        LogWarning("will try again", {{"job", key_.id.str()}, {"error", error->what()}});
        co_await Sleep(250ms);
      }
    }
    co_return succeeded_;
  }

 private:
  // For a place on a worker.
  struct Search {
    std::optional<Placement::Place> place;
    std::optional<Error> error;
    TaskSet task;
  };

  Task<> Step() {
    co_await store_.nats.WaitUntilConnected();
    const Defer give_up_search([this] { search_.reset(); });
    if (std::exchange(is_first_step_, false) && IsFresh()) BeginSearch();
    std::optional<StoredJob> found = co_await store_.jobs.Find(key_);
    const StoredJob job =
        found ? std::move(*found)
              : co_await store_.jobs.records(key_.tenant).Create(key_.id.str(), queued_.record());
    // A batch sees to a job that was submitted before it, too, since it cannot end without it.
    const bool adopts =
        !queued_.record().job().batch_id().empty() && job->digest() == queued_.record().digest();
    if (!IsOurs(job.value) && !adopts) {
      done_ = true;  // Another submission won the race for this id, and is in the queue too.
    } else if (IsFinished(job.value)) {
      search_.reset();
      co_await Publish(job.value);
    } else if (job->job().state() == Job::RUNNING) {
      search_.reset();
      co_await Follow(job);
    } else {
      co_await Start(job);
    }
  }

  // Then its record is still being written, and is all but sure to say that it needs a place.
  bool IsFresh() const {
    const Job& job = queued_.record().job();
    return queued_.sandbox_id().empty() && job.batch_id().empty() &&
           std::chrono::abs(WallNow() - FromTimestamp(job.submitted_at())) < 20ms;
  }

  void BeginSearch() {
    Search& search = search_.emplace();
    search.task.Spawn(
        [&]() -> Task<> { search.error = co_await Failure(FindPlace(search.place)); });
  }

  bool IsOurs(const JobRecord& record) const {
    return record.submission() == queued_.record().submission();
  }

  Task<> Start(const StoredJob& job) {
    share_.reset();
    const WallTime began = WallNow();
    if (!search_) BeginSearch();
    co_await Race(search_->task.Join(), AwaitChange(job));
    search_->task.Cancel();
    if (const std::optional<Error>& error = search_->error) {
      if (!IsHopeless(*error)) throw Error(*error);
      co_return co_await Reject(job, error->what());
    }
    std::optional<Placement::Place>& place = search_->place;
    if (!place) co_return;
    TraceWait(job.value, began, place->claim.worker);
    share_ = std::move(place->share);
    turn_.End();

    const WorkerId& worker = place->claim.worker;
    LogDebug("placed a job", {{"job", key_.id.str()}, {"worker", worker.name()}});
    std::optional<WorkerReply> reply;
    if (const auto error = co_await Failure(
            StoreResult(fleet_.links().Poll(worker, RequestToStart(job, *place)), reply))) {
      LogWarning("cannot reach a worker", {{"worker", worker.name()}, {"error", error->what()}});
      co_await Failure(fleet_.registry().Withdraw(worker));
    } else if (reply->has_finished()) {
      co_await Publish(reply->finished());
    } else if (!reply->running() && ++refusals_ > 1) {
      co_await Sleep(std::min<Duration>(refusals_ * 50ms, 5s));  // Do not spin on a sick worker.
    } else if (reply->running()) {
      co_await WorkerLetsGo(worker);
    }
  }

  static void TraceWait(const JobRecord& record, WallTime since, const WorkerId& worker) {
    Span span("queue", record.traceparent(), Span::Kind::kConsumer);
    span.SetTimes(record.job().attempts() == 0 ? FromTimestamp(record.job().submitted_at()) : since,
                  WallNow());
    span.Set("bulkhead.job.id", record.job().id());
    span.Set("bulkhead.worker", worker.name());
  }

  WorkerRequest RequestToStart(const StoredJob& job, const Placement::Place& place) const {
    WorkerRequest request = RequestAbout(key_);
    request.set_claim(place.claim.id);
    SetSize(*request.mutable_size(), place.size);
    request.set_revision(job.revision);
    request.set_buffer_mib(queued_.buffer_mib());
    WorkerRequest::StartJob& start = *request.mutable_start_job();
    *start.mutable_record() = job.value;
    if (queued_.has_spec()) *start.mutable_record()->mutable_spec() = queued_.spec();
    start.set_in_sandbox(!queued_.sandbox_id().empty());
    return request;
  }

  // As when it is cancelled.
  Task<> AwaitChange(const StoredJob& job) {
    co_await store_.jobs.records(key_.tenant).AwaitChange(key_.id.str(), job.revision, 1s);
  }

  Task<> FindPlace(std::optional<Placement::Place>& place) {
    MachineRequest request{key_.tenant, SizeOf(queued_), queued_.template_()};
    if (queued_.require_microvm()) request.vmm = kMicroVm;
    if (!queued_.snapshot_id().empty()) {
      SnapshotCatalog catalog(store_);
      request =
          RequestForSnapshot(key_.tenant, co_await catalog.Get(key_.tenant, queued_.snapshot_id()));
    }
    request.is_job = true;

    if (queued_.sandbox_id().empty()) co_return co_await StoreResult(Acquire(request), place);
    while (!place) place = co_await TryForSandbox({key_.tenant, SandboxId(queued_.sandbox_id())});
  }

  // Wakes the sandbox, or takes a place on the worker that runs it. Whoever changes it meanwhile
  // may have moved it, or used the very quota that this waits for.
  Task<std::optional<Placement::Place>> TryForSandbox(SandboxKey key) {
    const StoredSandbox sandbox = co_await store_.sandboxes.GetCurrent(key);
    const bool runs = sandbox->has_worker();
    MachineRequest request{.tenant = key.tenant,
                           .on = sandbox->worker().name(),
                           .is_job = true,
                           .counts_in_quota = false};
    if (!runs) request = co_await fleet_.RequestToResume(key.tenant, sandbox.value, {});

    std::optional<Placement::Place> place;
    co_await Race(
        StoreResult(Acquire(request), place),
        store_.sandboxes.records(key.tenant).AwaitChange(key.id.str(), sandbox.revision, 200ms));

    if (runs || !place) co_return place;
    co_await fleet_.ResumeOn(place->claim, request.size, key, sandbox.revision, {});
    co_return std::nullopt;
  }

  Task<Placement::Place> Acquire(MachineRequest request) {
    const Job::Priority priority = queued_.record().job().priority();
    if (priority != Job::PRIORITY_UNSPECIFIED) request.priority = priority;
    return fleet_.placement().Acquire(std::move(request), [this](NoClaim obstacle) {
      if (obstacle != NoClaim::kNoJobPlace && obstacle != NoClaim::kOutranked)
        turn_.StepAside(2 * queued_.ByteSizeLong());
    });
  }

  Task<> Reject(const StoredJob& job, std::string why) {
    co_await store_.jobs.Update(key_, job, [&](JobRecord& record) {
      return record.job().state() == Job::QUEUED &&
             FinishJob(record, UnfinishedResult(Result::REJECTED, why), WallNow());
    });
  }

  Task<> Follow(const StoredJob& job) {
    turn_.End();
    if (!share_) share_ = fleet_.placement().Count(key_.tenant);
    // A poll of a silent worker takes seconds to fail.
    if (co_await store_.leases.IsHeld(job->worker())) co_await WorkerLetsGo(job->worker());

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
  Task<> WorkerLetsGo(const WorkerId& worker) {
    WorkerRequest request = RequestAbout(key_);
    request.set_await_job(true);
    for (;;) {
      std::optional<WorkerReply> reply;
      if (!co_await Failure(StoreResult(fleet_.links().Poll(worker, request), reply))) {
        if (!reply->running()) co_return;
        continue;
      }
      // One that only we cannot reach still records its result.
      const std::optional<StoredJob> job = co_await store_.jobs.Find(key_);
      if ((job && IsFinished(job->value)) || !co_await store_.leases.IsHeld(worker)) co_return;
      co_await Sleep(250ms);
    }
  }

  Task<> Publish(const JobRecord& record) {
    turn_.End();
    share_.reset();
    succeeded_ = HasSucceeded(record.job());
    if (queued_.has_webhook() && IsOurs(record)) co_await QueueWebhook();
    const uint64_t connection = store_.nats.generation();
    co_await store_.jobs.PublishResult(key_.tenant, record);
    // The acknowledgement may only follow the result on the same connection.
    done_ = connection == store_.nats.generation();
    metrics().finished.Add({{"tenant", key_.tenant.str()},
                            {"outcome", Result::Outcome_Name(record.job().result().outcome())}});
  }

  Task<> QueueWebhook() {
    QueuedWebhook webhook;
    webhook.set_job_id(key_.id.str());
    *webhook.mutable_webhook() = queued_.webhook();
    co_await store_.webhooks.Push(key_.tenant, queued_.record().submission(), std::move(webhook));
  }

  static SupervisorMetrics& metrics() {
    static SupervisorMetrics instance;
    return instance;
  }

  Store& store_;
  Fleet& fleet_;
  const JobKey key_;
  const QueuedJob queued_;
  QueueWindow::Turn& turn_;
  Placement::Share share_;
  std::optional<Search> search_;
  bool is_first_step_ = true;
  int refusals_ = 0;
  bool done_ = false;
  bool succeeded_ = false;
};

}  // namespace

Task<bool> SuperviseJob(Store& store, Fleet& fleet, Tenant tenant, QueuedJob queued,
                        QueueWindow::Turn& turn) {
  JobSupervisor supervisor(store, fleet, tenant, std::move(queued), turn);
  co_return co_await supervisor.Run();
}

}  // namespace bulkhead
