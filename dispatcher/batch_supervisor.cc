#include "dispatcher/batch_supervisor.h"

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "base/log.h"
#include "base/text/utf8.h"
#include "dispatcher/job_supervisor.h"
#include "model/job_state.h"
#include "store/jetstream/consumer.h"

namespace bulkhead {
namespace {

// A few batches of each priority take turns at starting jobs, and the rest wait for those.
class BatchLimits {
 public:
  Semaphore& of(Job::Priority priority) { return running_.try_emplace(priority, 4).first->second; }
  Semaphore& of_cancelled() { return cancelled_; }

 private:
  std::map<Job::Priority, Semaphore> running_;
  Semaphore cancelled_{4};
};

class BatchSupervisor {
 public:
  BatchSupervisor(Store& store, Fleet& fleet, const Tenant& tenant, const BatchRecord& queued,
                  const QueueWindow& window)
      : store_(store),
        fleet_(fleet),
        tenant_(tenant),
        queued_(queued),
        id_(queued.batch().id()),
        window_(window.Sibling()) {}

  Task<> Run(BatchLimits& limits) {
    stored_ = co_await Retry([this] { return records_.Create(id_, queued_); });
    // Otherwise another submission won the race for this id, and is in the queue too.
    if (stored_->submission() != queued_.submission()) co_return;
    if (!IsFinished(stored_.value)) {
      taken_ = stored_->taken();
      open_ = {stored_->open().begin(), stored_->open().end()};
      succeeded_ = stored_->batch().succeeded();
      if (stored_->batch().cancel_requested()) cancelled_.Set();
      co_await Race(RunJobs(limits), KeepReporting(), WatchForCancel(), KeepBlob());
      co_await Report(/*is_over=*/true);
    }
    if (queued_.has_webhook()) co_await QueueWebhook();
  }

 private:
  Task<> RunJobs(BatchLimits& limits) {
    std::optional<Semaphore::Permit> place;
    co_await Race(StoreResult(limits.of(queued_.priority()).Acquire(), place), cancelled_.Wait());
    if (!place) place = co_await limits.of_cancelled().Acquire();
    TaskSet jobs;
    const std::optional<Error> error = co_await Failure(TakeJobs(jobs));
    if (error && error->code() != Code::kNotFound && error->code() != Code::kDataLoss)
      throw Error(*error);
    if (error) error_ = ToValidUtf8(Format("its jobs can no longer be read: {}", error->what()));
    co_await window_.Drain();
    place.reset();
    co_await jobs.Join();
  }

  Task<> TakeJobs(TaskSet& jobs) {
    BatchReader reader(*store_.blobs, queued_);
    const auto take = [&](uint32_t index) -> Task<> {
      std::unique_ptr<QueueWindow::Turn> turn = co_await window_.NextTurn();
      // What is left of the disk is for the jobs that have begun.
      while (!cancelled_.is_set() && !store_.reserve.ShortageForRecords().empty())
        co_await Sleep(1s);
      QueuedJob job = co_await Retry([&] { return reader.At(index); });
      open_.insert(index);
      taken_ = std::max(taken_, index + 1);
      jobs.Spawn(RunJob(index, std::move(job), std::move(turn)));
      NoteProgress();
    };
    for (const uint32_t index : std::set(open_)) co_await take(index);
    while (taken_ < queued_.batch().total()) co_await take(taken_);
  }

  Task<> RunJob(uint32_t index, QueuedJob job, std::unique_ptr<QueueWindow::Turn> turn) {
    std::optional<bool> succeeded;
    const auto supervise = [&] {
      return StoreResult(SuperviseJob(store_, fleet_, tenant_, job, *turn), succeeded);
    };
    if (!cancelled_.is_set()) co_await Race(supervise(), cancelled_.Wait());
    if (!succeeded && co_await Cancel(job)) co_await supervise();
    open_.erase(index);
    succeeded_ += succeeded == true ? 1 : 0;
    NoteProgress();
  }

  // False for a job that was submitted before the batch, and so is not its to end.
  Task<bool> Cancel(const QueuedJob& job) {
    const JobKey key{tenant_, JobId(job.record().job().id())};
    const std::function<bool(JobRecord&)> cancel = [&](JobRecord& record) {
      return record.submission() == queued_.submission() && RequestCancel(record, WallNow());
    };
    for (;; co_await Sleep(250ms)) {
      std::optional<StoredJob> stored;
      // At revision 0, so a job that has no record yet gets one in a single write.
      co_await Failure(StoreResult(store_.jobs.Update(key, {job.record()}, cancel), stored));
      if (stored) co_return stored->value.submission() == queued_.submission();
    }
  }

  void NoteProgress() {
    has_news_ = true;
    news_.Notify();
  }

  Task<> KeepReporting() {
    for (;; co_await Sleep(250ms)) {
      while (!std::exchange(has_news_, false)) co_await news_.Wait();
      co_await Report(/*is_over=*/false);
    }
  }

  // Of two dispatchers' accounts, each is true, and the one that is further along stands.
  Task<> Report(bool is_over) {
    const std::function<bool(BatchRecord&)> report = [&](BatchRecord& record) {
      Batch& batch = *record.mutable_batch();
      const auto finished = static_cast<uint32_t>(taken_ - open_.size());
      if (IsFinished(record) || (!is_over && finished < batch.finished())) return false;
      record.set_taken(taken_);
      record.mutable_open()->Assign(open_.begin(), open_.end());
      batch.set_finished(finished);
      batch.set_succeeded(succeeded_);
      batch.set_state(is_over ? Job::FINISHED : Job::RUNNING);
      batch.set_error(is_over ? error_ : "");
      if (is_over) *batch.mutable_finished_at() = ToTimestamp(WallNow());
      return true;
    };
    stored_ = co_await Retry([&] { return records_.Update(id_, stored_, report); });
  }

  Task<> WatchForCancel() {
    const auto check = [this](const StoredBatch& batch) {
      if (batch->batch().cancel_requested()) cancelled_.Set();
    };
    const auto subscription = records_.Watch(id_, check);
    for (;; co_await Sleep(5s)) {
      std::optional<StoredBatch> batch;
      co_await Failure(StoreResult(store_.batches.Get({tenant_, BatchId(id_)}), batch));
      if (batch) check(*batch);
    }
  }

  // A blob outlasts the retention by an hour, counted from when it was last renewed.
  Task<> KeepBlob() {
    constexpr Duration kInterval = 30min;
    const Duration age = WallNow() - FromTimestamp(queued_.batch().submitted_at());
    for (co_await Sleep(std::max<Duration>(kInterval - age, 0s));; co_await Sleep(kInterval))
      co_await Failure(store_.blobs->Renew(queued_.blob()));
  }

  Task<> QueueWebhook() {
    QueuedWebhook webhook;
    webhook.set_batch_id(id_);
    *webhook.mutable_webhook() = queued_.webhook();
    co_await store_.webhooks.Push(tenant_, queued_.submission(), std::move(webhook));
  }

  Store& store_;
  Fleet& fleet_;
  const Tenant tenant_;
  const BatchRecord& queued_;
  const std::string id_;
  Bucket<BatchRecord> records_ = store_.batches.records(tenant_);
  QueueWindow window_;
  StoredBatch stored_;
  Event cancelled_;

  // As in the record, but up to date.
  uint32_t taken_ = 0;
  std::set<uint32_t> open_;
  uint32_t succeeded_ = 0;
  std::string error_;
  bool has_news_ = false;
  Signal news_;
};

}  // namespace

Task<> RunBatches(Store& store, Fleet& fleet, Tenant tenant, const QueueWindow& window) {
  Consumer consumer(store.jetstream, JobQueue::QueueStream(tenant, QueueLane::kBatches));
  BatchLimits limits;
  TaskSet supervisors;
  for (;;) {
    supervisors.Spawn([&, delivery = co_await consumer.Next()]() -> Task<> {
      const auto queued = FromStored<BatchRecord>(delivery->data());
      while (const auto error = co_await Failure(
                 BatchSupervisor(store, fleet, tenant, queued, window).Run(limits))) {
        LogWarning("will try again", {{"batch", queued.batch().id()}, {"error", error->what()}});
        co_await Sleep(1s);
      }
      delivery->Ack();
    });
  }
}

}  // namespace bulkhead
