// Requests to one instance of a worker. See schemas/worker.proto.
#pragma once

#include <string_view>

#include "base/clients/nats.h"
#include "base/messages.h"
#include "base/text/format.h"
#include "schemas/worker.pb.h"

namespace bulkhead {

// The longest that a worker keeps a request waiting for news.
constexpr Duration kWorkerPollTime = 1s;

inline std::string WorkerSubject(const WorkerId& worker, std::string_view operation) {
  return Format("_bulkhead.worker.{}.{}", worker.instance(), operation);
}

// Calls fail with a transient error if the worker does not answer.
class WorkerClient {
 public:
  WorkerClient(Nats& nats, WorkerId worker) : nats_(nats), worker_(std::move(worker)) {}

  Task<AttemptStatus> Start(const StartRequest& request) {
    return Call<AttemptStatus>("start", request);
  }
  Task<AttemptStatus> Await(const AwaitRequest& request) {
    return Call<AttemptStatus>("await", request);
  }
  Task<OutputReply> Output(const OutputRequest& request) {
    return Call<OutputReply>("output", request);
  }

 private:
  template <class Reply>
  Task<Reply> Call(std::string_view operation, const Message& request) {
    const NatsMessage reply = co_await nats_.Request(
        {.subject = WorkerSubject(worker_, operation), .data = request.SerializeAsString()},
        kWorkerPollTime + 2s);
    co_return FromBinary<Reply>(reply.data);
  }

  Nats& nats_;
  WorkerId worker_;
};

}  // namespace bulkhead
