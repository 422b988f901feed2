// One attempt at a job, on this worker.
//
// The worker itself marks the record RUNNING before any code starts, and FINISHED after. Whatever
// becomes of the dispatcher, a job that ran to its end therefore keeps its result.
#pragma once

#include "schemas/worker.pb.h"
#include "store/records/jobs.h"
#include "worker/programs/execution.h"
#include "worker/sandboxes/sandbox_table.h"

namespace bulkhead {

class Attempt {
 public:
  Attempt(const WorkerContext& context, SandboxTable& sandboxes, Jobs::SharedSpecs& shared_specs,
          WorkerId worker, const WorkerRequest& request, Admission::Reserved reservation);

  const JobKey& key() const { return key_; }
  const JobRecord& record() const { return job_.value; }
  Duration age() const { return age_.Elapsed(); }
  // If it ends without a result in the record, the dispatcher decides what happens next.
  Task<> Run();
  Task<> WaitUntilOver() { return over_.Wait(); }

  // These wait a moment if there is nothing new, or no room for more.
  Task<WorkerReply> ReadOutput(const WorkerRequest::ReadOutput& request);
  Task<WorkerReply> WriteInput(const WorkerRequest::WriteInput& request);

 private:
  Task<> RunToResult();
  Task<> FindMachine();
  Task<> WakeSlot();
  Task<Result> Execute();
  std::string Identity() const;
  Task<> SaveWrites(Result& result);
  Task<> SaveSandboxWrites(Result& result);
  Task<> Freeze();
  Task<bool> Begin();
  Task<> CancelOnRequest();
  Task<> SitOutLapses(Machine& machine);
  Task<> Record(Result result);

  Jobs& jobs_;
  const WorkerContext& context_;
  SandboxTable& sandboxes_;
  Jobs::SharedSpecs& shared_specs_;
  const WorkerId worker_;
  const JobKey key_;
  StoredJob job_;
  const uint32_t number_;
  const Stopwatch age_;
  Ownership ownership_{context_.lease};
  Admission::Reserved reservation_;

  JobSpec spec_;
  Execution execution_{spec_, context_.config};
  RunningSandbox::Visit place_;

  std::string frozen_as_;
  bool on_frozen_snapshot_ = false;  // A tripwire's, whose writes must not reach a volume.
  Timings timings_;
  std::string traceparent_;
  Event over_;
};

}  // namespace bulkhead
