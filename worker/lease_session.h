// A worker's work as one instance: it announces its room, runs jobs and sandboxes, and builds
// templates. Destroying it kills every VM that does one of those.
#pragma once

#include "worker/announcer.h"
#include "worker/request_handler.h"

namespace bulkhead {

class LeaseSession {
 public:
  LeaseSession(const WorkerContext& context, Registry& registry, WorkerId id,
               const Handshake& handshake)
      : context_(context),
        id_(std::move(id)),
        announcer_(context, registry, id_, jobs_, sandboxes_),
        requests_(context, jobs_, sandboxes_, handshake) {}

  // Until it is cancelled. Apis and dispatchers connect to `listener`.
  Task<> Run(Fd listener);
  // Takes no more work, and pauses its sandboxes for other workers to resume. Its jobs have
  // worker.drain_timeout_ms to finish; the rest go back to their dispatchers with the lease.
  Task<> Drain();

 private:
  Task<> BuildUntilDrained();

  const WorkerContext& context_;
  const WorkerId id_;
  Event draining_;
  SandboxTable sandboxes_{context_, id_};
  JobTable jobs_{context_, sandboxes_, id_};
  Announcer announcer_;
  RequestHandler requests_;
};

}  // namespace bulkhead
