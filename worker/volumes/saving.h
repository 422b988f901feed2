// Takes a machine's writes into its volumes. Nothing that its agent says is trusted.
#pragma once

#include "worker/context.h"
#include "worker/machines/machine.h"

namespace bulkhead {

struct VolumeWriter {
  Tenant tenant;
  std::string cause;
  // For a job in a machine of its own: what tells it from all others. Its processes are ended, and
  // its writes are saved once, however often it runs.
  std::string job;
};

// One for each that may be written. A failure is in its result, unless it is a job's and may pass.
Task<VolumeSaves> SaveVolumes(const WorkerContext& context, Machine& machine,
                              const VolumeWriter& writer);

}  // namespace bulkhead
