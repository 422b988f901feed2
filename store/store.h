// All durable state, as each role connects to it.
#pragma once

#include "store/api_keys.h"
#include "store/jobs.h"
#include "store/leases.h"

namespace bulkhead {

struct Store {
  explicit Store(const Config& config);

  // Waits for NATS, and makes the streams that are not a tenant's.
  Task<> Open();
  // Why it cannot be used now, or nothing.
  std::string Obstacle() const;

  Nats nats;
  JetStream jetstream{nats};
  std::unique_ptr<BlobStore> blobs;
  Jobs jobs;
  ApiKeys keys{jetstream};
  Leases leases{jetstream};
  bool opened = false;
};

}  // namespace bulkhead
