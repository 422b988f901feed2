// Links to workers, each of which carries a stream for every request. See schemas/worker.proto.
#pragma once

#include <map>

#include "base/async/task_set.h"
#include "base/link/link.h"
#include "base/link/message_stream.h"
#include "schemas/worker.pb.h"
#include "store/records/leases.h"

namespace bulkhead {

// The longest that a worker keeps a request about a job waiting for news.
constexpr Duration kWorkerPollTime = 1s;

// `key` is a job's or a sandbox's.
template <class Key>
WorkerRequest RequestAbout(const Key& key) {
  WorkerRequest request;
  request.set_tenant(key.tenant.str());
  request.set_id(key.id.str());
  return request;
}

struct WorkerAnswer {
  WorkerReply reply;
  std::unique_ptr<MessageStream> stream;  // For the requests that go on after their reply.
};

class WorkerLinks {
 public:
  explicit WorkerLinks(Leases& leases) : leases_(leases) {}

  // About a sandbox. Throws the worker's error, if it replies with one. A link ends with its
  // worker's lease, so a worker that has frozen keeps nobody waiting for ever.
  Task<WorkerAnswer> Send(WorkerId worker, WorkerRequest request);
  // About a job. Throws only if there is no reply within a few seconds.
  Task<WorkerReply> Poll(WorkerId worker, WorkerRequest request);

 private:
  // Polls have a link of their own, which can be given up without cutting off an exec.
  enum class Lane { kSandboxes, kPolls };
  struct Connection {
    Link link{Link::Side::kInitiator, /*max_streams=*/0};
    std::optional<Time> silent_since;
    Event given_up;
  };

  std::shared_ptr<Connection> Open(const WorkerId& worker, Lane lane);
  Task<> Carry(WorkerId worker, Lane lane, std::shared_ptr<Connection> connection);
  Task<> ConnectAndServe(const WorkerId& worker, Link& link);
  Task<> AwaitEndOfLease(const WorkerId& worker, Lane lane);

  Leases& leases_;
  std::map<std::pair<std::string, Lane>, std::shared_ptr<Connection>> connections_;  // By instance.
  TaskSet tasks_;
};

}  // namespace bulkhead
