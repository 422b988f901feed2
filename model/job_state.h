// The steps of a job's life, as pure changes to its record. Each returns false, and changes
// nothing, if the record has moved on, which makes it safe to repeat under compare-and-set.
#pragma once

#include <string>

#include "base/clock.h"
#include "schemas/store.pb.h"

namespace bulkhead {

bool IsFinished(const JobRecord& record);
bool HasSucceeded(const Job& job);
// Whether this attempt is the one that runs.
bool IsRunning(const JobRecord& record, uint32_t attempt, const WorkerId& worker);

// For a job whose program did not run to an end.
Result UnfinishedResult(Result::Outcome outcome, std::string why);

// QUEUED to RUNNING, if `attempt` is the next.
bool BeginAttempt(JobRecord& record, uint32_t attempt, const WorkerId& worker, WallTime now);
bool FinishJob(JobRecord& record, Result result, WallTime now);
// After its worker or VM went away: queues the job again, or ends it if it may not be repeated.
bool AbandonAttempt(JobRecord& record, uint32_t attempt, WallTime now);
// Ends a queued job, and marks a running one for its worker.
bool RequestCancel(JobRecord& record, WallTime now);

// It was cancelled, rejected or lost, so the outcome says nothing of its program.
inline bool WasAborted(const Result& result) {
  const Result::Outcome outcome = result.outcome();
  return outcome == Result::CANCELLED || outcome == Result::REJECTED || outcome == Result::LOST;
}

}  // namespace bulkhead
