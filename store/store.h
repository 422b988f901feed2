// All durable state, as each role connects to it.
#pragma once

#include "store/api_keys.h"
#include "store/audit_logs.h"
#include "store/jobs.h"
#include "store/leases.h"
#include "store/sandboxes.h"
#include "store/secrets.h"
#include "store/webhook_queue.h"

namespace bulkhead {

struct Store {
  explicit Store(const Config& config);

  // Waits for NATS, and makes the streams that are not a tenant's.
  Task<> Open();
  // Why it cannot be used now, or nothing.
  std::string Obstacle() const;

  Nats nats;
  JetStream jetstream;
  std::unique_ptr<BlobStore> blobs;
  Jobs jobs;
  ApiKeys keys{jetstream};
  Leases leases{jetstream};
  Sandboxes sandboxes{jetstream};
  Secrets secrets{jetstream};
  WebhookQueue webhooks{jetstream};
  AuditLogs audit;
  bool opened = false;
};

}  // namespace bulkhead
