// Gathers audit events into batches, so that a request never waits for the store.
#pragma once

#include <deque>

#include "base/async/task_set.h"
#include "schemas/audit.pb.h"

namespace bulkhead::gateway {

// Where the events go.
class AuditStore {
 public:
  virtual ~AuditStore() = default;
  // Hears of each event at once, before it waits in its batch.
  virtual void Note(const std::string& /*tenant*/, const AuditEvent& /*event*/,
                    const std::string& /*batch_id*/) {}
  // Tried again, with the same `batch_id`, while it fails with a transient error.
  virtual Task<> Append(const std::string& tenant, const AuditLog& log,
                        const std::string& batch_id) = 0;
  virtual void Announce(const std::string& tenant, const Alert& alert) = 0;
};

// One sandbox's events. While the store is away they wait, up to a bound; the rest are counted.
class AuditTrail {
 public:
  AuditTrail(AuditStore& store, std::string tenant);

  void Record(AuditEvent event);
  void Raise(const Alert& alert);
  // Waits until all that was recorded is stored.
  Task<> Flush();

 private:
  struct Batch {
    std::string id;
    AuditLog log;
  };

  Task<> WriteBatches();
  Task<> WriteBatch();

  AuditStore& store_;
  const std::string tenant_;
  std::deque<Batch> batches_;
  bool writing_first_ = false;
  int flushers_ = 0;
  Signal hurry_;
  TaskSet writer_;
};

}  // namespace bulkhead::gateway
