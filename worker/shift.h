// A worker's work under one lease: it announces its room, and answers requests to run jobs.
// Destroying it kills every VM that runs one.
#pragma once

#include "warmpool/registry.h"
#include "worker/attempt.h"

namespace bulkhead {

class Shift {
 public:
  // What outlasts a shift.
  struct Means {
    const Config& config;
    Nats& nats;
    Jobs& jobs;
    Registry& registry;
    Vmm& vmm;
    SlotPool& pool;
    egress::Attachment::Terms gateway;
    Signal& changed;  // Notified when the pool or the room changes.
  };

  Shift(const Means& means, WorkerId id) : means_(means), id_(std::move(id)) {}

  // Until it is cancelled.
  Task<> Run();

 private:
  Task<> Answer(NatsMessage request);
  Task<AttemptStatus> Start(StartRequest request);
  Task<AttemptStatus> Await(const JobKey& key);
  Task<OutputReply> Output(const OutputRequest& request);
  Task<> RunAttempt(std::shared_ptr<Attempt> attempt);

  WorkerStatus Status() const;
  Task<> KeepAnnouncing();

  const Means means_;
  const WorkerId id_;
  std::map<JobKey, std::shared_ptr<Attempt>> attempts_;
  std::vector<std::string> seen_claims_;
  bool room_grew_ = true;
  TaskSet tasks_;
};

}  // namespace bulkhead
