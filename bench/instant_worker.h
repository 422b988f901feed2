// Stands in for a worker, and runs no VM: it answers each job at once, and announces its room after
// each.
#pragma once

#include "base/async/task_set.h"
#include "store/store.h"
#include "warmpool/registry.h"
#include "warmpool/worker_client.h"

namespace bulkhead {

class InstantWorker {
 public:
  // With `keeps_records` it first stores each job's start and result, as a real worker does.
  InstantWorker(Store& store, Registry& registry, int number, bool keeps_records);

  // Takes no more jobs.
  Task<> Leave();

 private:
  Task<> Run();
  Task<> Answer(NatsMessage message);
  Task<JobRecord> Finish(const StartRequest& request);

  Store& store_;
  Registry& registry_;
  const bool keeps_records_;
  WorkerId id_;
  Offer offer_;
  std::vector<std::string> seen_claims_;
  Signal changed_;
  TaskSet tasks_;
};

}  // namespace bulkhead
