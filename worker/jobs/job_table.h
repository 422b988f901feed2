// The attempts at jobs that a worker runs. Destroying it ends them all.
#pragma once

#include "warmpool/demand.h"
#include "worker/jobs/attempt.h"

namespace bulkhead {

class JobTable {
 public:
  JobTable(const WorkerContext& context, SandboxTable& sandboxes, WorkerId worker)
      : context_(context), sandboxes_(sandboxes), worker_(std::move(worker)) {}

  // A request about a job. Throws kUnavailable if it is to be started, and there is no room.
  Task<WorkerReply> Serve(const WorkerRequest& request);

  uint32_t size() const { return attempts_.size(); }
  // Lately, and at least as it is now.
  double JobsAtOnce() const { return std::max<double>(size(), job_seconds_.PerSecond(Now())); }
  Duration JobTime() const;

 private:
  void Start(const JobKey& key, const WorkerRequest& request);
  Task<> Run(std::shared_ptr<Attempt> attempt);

  const WorkerContext& context_;
  SandboxTable& sandboxes_;
  const WorkerId worker_;
  Jobs::SharedSpecs shared_specs_{kMaxRequestBytes};
  std::map<JobKey, std::shared_ptr<Attempt>> attempts_;
  FadingSum job_seconds_{1min};
  RecentMean job_time_;
  TaskSet tasks_;
};

}  // namespace bulkhead
