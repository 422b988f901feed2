// The api's links to workers: one to each, carrying a stream for every order.
#pragma once

#include <map>

#include "base/async/task_set.h"
#include "base/link/link.h"
#include "base/link/message_stream.h"
#include "schemas/sandbox_worker.pb.h"
#include "store/records/leases.h"

namespace bulkhead {

struct WorkerAnswer {
  SandboxAnswer answer;
  std::unique_ptr<MessageStream> stream;  // For the orders that go on after their answer.
};

class WorkerLinks {
 public:
  explicit WorkerLinks(Leases& leases) : leases_(leases) {}

  // Throws the worker's error, if it answers with one. A link ends with its worker's lease, so a
  // worker that has frozen keeps nobody waiting for ever.
  Task<WorkerAnswer> Send(const WorkerId& worker, const SandboxOrder& order);

 private:
  Task<> Carry(WorkerId worker, std::shared_ptr<Link> link);
  Task<> ConnectAndServe(const WorkerId& worker, Link& link);
  Task<> AwaitEndOfLease(const WorkerId& worker);

  Leases& leases_;
  std::map<std::string, std::shared_ptr<Link>> links_;  // By instance.
  TaskSet tasks_;
};

}  // namespace bulkhead
