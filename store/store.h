// All durable state, as each role connects to it.
#pragma once

#include "model/config.h"
#include "schemas/console.pb.h"
#include "schemas/volume_store.pb.h"
#include "store/encryption/storage_keys.h"
#include "store/records/activity_logs.h"
#include "store/records/api_keys.h"
#include "store/records/audit_logs.h"
#include "store/records/batches.h"
#include "store/records/jobs.h"
#include "store/records/leases.h"
#include "store/records/metering.h"
#include "store/records/sandboxes.h"
#include "store/records/secrets.h"
#include "store/records/storage_usage.h"
#include "store/records/tenants.h"
#include "store/records/webhook_queue.h"

namespace bulkhead {

// For how long a request to the store is tried again before its caller is told.
constexpr Duration kNatsRestartTime = 5s;

struct Store {
  explicit Store(const Config& settings);

  // Waits for NATS, refuses one that is too old, and makes the streams that are not a tenant's.
  Task<> Open();
  // For a role that takes work in, or judges leases: keeps track of whether NATS can be written to,
  // and of how much room it has. Until it is cancelled.
  Task<> Watch() { return All(leases.KeepProbing(), reserve.KeepMeasuring()); }
  // Why it cannot be used now, or nothing.
  std::string Obstacle() const;

  Bucket<VolumeRecord> volumes(const Tenant& tenant) {
    return {jetstream, "volumes_" + tenant.str()};
  }

  const Config config;
  Nats nats;
  JetStream jetstream;
  StorageKeys storage_keys{jetstream, config.storage()};
  Quotas quotas{config};
  Tenants tenants{jetstream, quotas};
  StorageUsage usage{jetstream, quotas};
  std::unique_ptr<BlobStore> blobs;
  Reserve reserve{jetstream, config};
  Jobs jobs{jetstream, *blobs, reserve, quotas, config};
  Batches batches{jetstream, jobs};
  ApiKeys keys{jetstream};
  Bucket<SignInRecord> sign_ins{jetstream, "sign_ins", 7 * 24h};
  Leases leases{jetstream};
  Sandboxes sandboxes{jetstream, leases};
  Secrets secrets{jetstream};
  WebhookQueue webhooks{jetstream};
  AuditLogs audit{jetstream, jobs.retention()};
  ActivityLogs activity{jetstream};
  Metering metering{jetstream, jobs};
  bool opened = false;
};

}  // namespace bulkhead
