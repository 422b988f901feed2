// One attempt at a job, on this worker.
//
// The worker itself marks the record RUNNING before any code starts, and FINISHED after. Whatever
// becomes of the dispatcher, a job that ran to its end therefore keeps its result.
#pragma once

#include "schemas/worker.pb.h"
#include "store/jobs.h"
#include "worker/execution.h"
#include "worker/slot_pool.h"

namespace bulkhead {

class Attempt {
 public:
  // `gateway` says where the gateway is, and when the worker's lease ends.
  Attempt(Jobs& jobs, SlotPool& pool, const egress::Attachment::Terms& gateway, WorkerId worker,
          StartRequest request);

  const JobKey& key() const { return key_; }
  // If it ends without a result in the record, the dispatcher decides what happens next.
  Task<> Run();
  Task<> WaitUntilOver() { return over_.Wait(); }

  // Waits a moment if there is nothing new.
  Task<OutputReply> ReadOutput(const OutputRequest& request);

 private:
  Task<> RunToResult();
  Task<std::optional<Error>> AttachEgress(Sandbox& sandbox);
  Task<Result> Execute(Sandbox& sandbox);
  Task<bool> Begin();
  Task<> CancelOnRequest();
  Task<> Record(Result result);

  Jobs& jobs_;
  SlotPool& pool_;
  const egress::Attachment::Terms& gateway_;
  const WorkerId worker_;
  const JobKey key_;
  const Payload payload_;
  StoredJob job_;
  const uint32_t number_;

  JobSpec spec_;
  Execution execution_{spec_};
  Timings timings_;
  Event over_;
};

}  // namespace bulkhead
