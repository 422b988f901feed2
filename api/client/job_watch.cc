#include "api/client/job_watch.h"

namespace bulkhead {

JobWatch::JobWatch(Jobs& jobs, JobKey key, StoredJob known)
    : jobs_(jobs),
      key_(std::move(key)),
      latest_(std::move(known)),
      subscription_(jobs.records(key_.tenant).Watch(key_.id.str(), [this](StoredJob job) {
        Note(std::move(job));
      })) {
  tasks_.Spawn(Poll());
}

Task<> JobWatch::AwaitEnd() {
  while (!IsFinished(record())) co_await changed_.Wait();
}

void JobWatch::Note(StoredJob job) {
  if (job.revision <= latest_.revision) return;
  latest_ = std::move(job);
  changed_.Notify();
}

// For what changed before the subscription began, or while NATS was away.
Task<> JobWatch::Poll() {
  for (;; co_await Sleep(1s)) {
    std::optional<StoredJob> job;
    co_await Failure(StoreResult(jobs_.Get(key_), job));
    if (job) Note(std::move(*job));
  }
}

}  // namespace bulkhead
