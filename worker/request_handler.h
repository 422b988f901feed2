// Takes links from apis and dispatchers, and serves their requests. See schemas/worker.proto.
#pragma once

#include "base/link/handshake.h"
#include "worker/jobs/job_table.h"

namespace bulkhead {

class RequestHandler {
 public:
  // Links come in by `handshake`.
  RequestHandler(const WorkerContext& context, JobTable& jobs, SandboxTable& sandboxes,
                 const Handshake& handshake)
      : config_(context.config),
        admission_(context.admission),
        jobs_(jobs),
        sandboxes_(sandboxes),
        handshake_(handshake) {}

  // Until it is cancelled.
  Task<> Serve(Fd listener);

 private:
  Task<> ServeLink(Fd socket);
  Task<> Take(std::unique_ptr<Stream> stream);
  // Returns the visit, for a request that goes on after its reply.
  Task<std::optional<RunningSandbox::Visit>> ServeSandbox(const WorkerRequest& request,
                                                          WorkerReply& reply);

  const Config& config_;
  Admission& admission_;
  JobTable& jobs_;
  SandboxTable& sandboxes_;
  const Handshake& handshake_;
  TaskSet requests_;  // They outlive their link, so that none is left half done.
};

}  // namespace bulkhead
