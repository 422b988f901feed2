// A worker's work as one instance: it announces its room, and answers requests to run jobs and
// sandboxes, and builds templates. Destroying it kills every VM that does one of those.
#pragma once

#include "warmpool/registry.h"
#include "worker/attempt.h"
#include "worker/order_desk.h"

namespace bulkhead {

class Shift {
 public:
  Shift(const WorkerMeans& means, Registry& registry, const Vmm& vmm, WorkerId id,
        const Door& door);

  // Until it is cancelled. Apis connect to `listener`.
  Task<> Run(Fd listener);
  // Takes no more work, and pauses its sandboxes for other workers to resume. Its jobs have
  // worker.drain_timeout_ms to finish; the rest go back to their dispatchers with the lease.
  Task<> Drain();

 private:
  Task<> Answer(NatsMessage request);
  Task<AttemptStatus> Start(StartRequest request);
  Task<AttemptStatus> Await(const JobKey& key);
  Task<OutputReply> Output(const OutputRequest& request);
  Task<> RunAttempt(std::shared_ptr<Attempt> attempt);

  void NoteClaim(const std::string& claim);
  uint32_t FreePlaces() const;
  Task<> BuildUntilDrained();
  WorkerStatus Status() const;
  Task<> KeepAnnouncing();

  const WorkerMeans& means_;
  Registry& registry_;
  const Vmm& vmm_;
  const WorkerId id_;
  Residence residence_;
  OrderDesk desk_;
  std::map<JobKey, std::shared_ptr<Attempt>> attempts_;
  std::vector<std::string> seen_claims_;
  bool room_grew_ = true;
  Event draining_;
  FadingSum job_seconds_{1min};
  RecentMean job_time_;
  TaskSet tasks_;
};

}  // namespace bulkhead
