#include "model/job_state.h"

#include "base/messages.h"
#include "base/text/format.h"

namespace bulkhead {
namespace {

bool FinishAsCancelled(JobRecord& record, WallTime now) {
  return FinishJob(record, UnfinishedResult(Result::CANCELLED, "the job was cancelled"), now);
}

}  // namespace

bool IsFinished(const JobRecord& record) { return record.job().state() == Job::FINISHED; }

bool HasSucceeded(const Job& job) {
  return job.result().outcome() == Result::EXITED && job.result().exit_code() == 0;
}

bool IsRunning(const JobRecord& record, uint32_t attempt, const WorkerId& worker) {
  return record.job().state() == Job::RUNNING && record.job().attempts() == attempt &&
         record.worker().instance() == worker.instance();
}

Result UnfinishedResult(Result::Outcome outcome, std::string why) {
  Result result;
  result.set_outcome(outcome);
  result.set_exit_code(-1);
  result.set_error(std::move(why));
  return result;
}

bool BeginAttempt(JobRecord& record, uint32_t attempt, const WorkerId& worker, WallTime now) {
  Job& job = *record.mutable_job();
  if (job.state() != Job::QUEUED || job.attempts() + 1 != attempt) return false;
  job.set_state(Job::RUNNING);
  job.set_attempts(attempt);
  *job.mutable_started_at() = ToTimestamp(now);
  *record.mutable_worker() = worker;
  return true;
}

bool FinishJob(JobRecord& record, Result result, WallTime now) {
  if (IsFinished(record)) return false;
  Job& job = *record.mutable_job();
  job.set_state(Job::FINISHED);
  *job.mutable_finished_at() = ToTimestamp(now);
  if (!result.has_timings()) {
    const double waited = Milliseconds(now - FromTimestamp(job.submitted_at()));
    result.mutable_timings()->set_queue_ms(waited);
    result.mutable_timings()->set_total_ms(waited);
  }
  *job.mutable_result() = std::move(result);
  return true;
}

bool AbandonAttempt(JobRecord& record, uint32_t attempt, WallTime now) {
  if (!IsRunning(record, attempt, record.worker())) return false;
  if (record.job().cancel_requested()) return FinishAsCancelled(record, now);
  if (attempt >= record.max_attempts()) {
    const std::string why =
        Format("the job's worker or VM went away during attempt {} of {}; it may have had effects",
               attempt, record.max_attempts());
    return FinishJob(record, UnfinishedResult(Result::LOST, why), now);
  }
  record.mutable_job()->set_state(Job::QUEUED);
  record.clear_worker();
  return true;
}

bool RequestCancel(JobRecord& record, WallTime now) {
  if (IsFinished(record) || record.job().cancel_requested()) return false;
  record.mutable_job()->set_cancel_requested(true);
  return record.job().state() == Job::RUNNING || FinishAsCancelled(record, now);
}

}  // namespace bulkhead
