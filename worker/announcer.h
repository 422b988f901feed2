// Tells Redis, and the worker's metrics, what it runs and has room for.
#pragma once

#include "warmpool/registry.h"
#include "worker/jobs/job_table.h"

namespace bulkhead {

class Announcer {
 public:
  Announcer(const WorkerContext& context, Registry& registry, WorkerId id, const JobTable& jobs,
            const SandboxTable& sandboxes)
      : context_(context),
        registry_(registry),
        id_(std::move(id)),
        jobs_(jobs),
        sandboxes_(sandboxes) {}

  // On each change and every second, until it is cancelled. It also sizes the pools to the room.
  Task<> Run();

 private:
  WorkerStatus Status() const;

  const WorkerContext& context_;
  Registry& registry_;
  const WorkerId id_;
  const JobTable& jobs_;
  const SandboxTable& sandboxes_;
  const Backend::Identity backend_ = context_.machines.backends().ForNewMachine().identity();
};

}  // namespace bulkhead
