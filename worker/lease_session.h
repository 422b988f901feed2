// A worker's work as one instance: it announces its room, and answers requests to run jobs and
// sandboxes, and builds templates. Destroying it kills every VM that does one of those.
#pragma once

#include "warmpool/registry.h"
#include "worker/jobs/attempt.h"
#include "worker/request_handler.h"

namespace bulkhead {

class LeaseSession {
 public:
  LeaseSession(const WorkerContext& context, Registry& registry, WorkerId id,
               const Handshake& handshake);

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

  const WorkerContext& context_;
  Registry& registry_;
  const Backend::Identity backend_ = context_.machines.backend().identity();
  const WorkerId id_;
  SandboxTable sandboxes_;
  RequestHandler desk_;
  std::map<JobKey, std::shared_ptr<Attempt>> attempts_;
  std::vector<std::string> seen_claims_;
  bool room_grew_ = true;
  Event draining_;
  FadingSum job_seconds_{1min};
  RecentMean job_time_;
  TaskSet tasks_;
};

}  // namespace bulkhead
