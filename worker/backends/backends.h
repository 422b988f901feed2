// The backends of this host.
#pragma once

#include "worker/backends/backend.h"

namespace bulkhead {

// Also gives `context.templates` the base image, which it builds if there is none.
Task<Backends> OpenBackends(BackendContext context);

// Builds and snapshots the base template, unless that is cached.
Task<> PrepareBaseTemplate(Config config);

}  // namespace bulkhead
