// Sandboxes' records, and the events that tell of their changes.
#pragma once

#include "model/names.h"
#include "schemas/sandbox_store.pb.h"
#include "store/jetstream/bucket.h"
#include "store/records/leases.h"

namespace bulkhead {

using StoredSandbox = Versioned<SandboxRecord>;

class Sandboxes {
 public:
  Sandboxes(JetStream& jetstream, Leases& leases) : jetstream_(jetstream), leases_(leases) {}

  Bucket<SandboxRecord> records(const Tenant& tenant) {
    return {jetstream_, "sandboxes_" + tenant.str()};
  }

  // Nothing if there is none, or it was deleted.
  Task<std::optional<StoredSandbox>> Find(const SandboxKey& key);
  // The same, but kNotFound.
  Task<StoredSandbox> Get(const SandboxKey& key);
  // The same, after noting the loss of its VM if its worker's lease has ended.
  Task<StoredSandbox> GetCurrent(const SandboxKey& key);
  // Compare-and-set against `known` alone. Nothing if the record has changed since.
  Task<std::optional<StoredSandbox>> Replace(const SandboxKey& key, uint64_t known,
                                             SandboxRecord record);
  // Replace and Announce, for one that does not run. kUnavailable if it has changed since.
  Task<SandboxRecord> Change(const SandboxKey& key, StoredSandbox known, SandboxEvent::Type event,
                             std::function<void(SandboxRecord&)> change);
  void Announce(const Tenant& tenant, SandboxEvent::Type type, const SandboxRecord& record);

 private:
  JetStream& jetstream_;
  Leases& leases_;
};

}  // namespace bulkhead
