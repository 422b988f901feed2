// Keeps up with a job's record.
#pragma once

#include "base/async/task_set.h"
#include "store/records/jobs.h"

namespace bulkhead {

class JobWatch {
 public:
  JobWatch(Jobs& jobs, JobKey key, StoredJob known);

  const JobRecord& record() const { return latest_.value; }
  Task<> AwaitChange(Duration limit) { co_await Within(limit, changed_); }
  Task<> AwaitEnd();
  // For a record that was learnt of in another way.
  void Note(StoredJob job);

 private:
  Task<> Poll();

  Jobs& jobs_;
  const JobKey key_;
  StoredJob latest_;
  Signal changed_;
  Nats::Subscription subscription_;
  TaskSet tasks_;
};

}  // namespace bulkhead
