// Sandboxes' records, and the events that tell of their changes.
#pragma once

#include "model/names.h"
#include "schemas/sandbox_store.pb.h"
#include "store/jetstream/bucket.h"

namespace bulkhead {

using StoredSandbox = Versioned<SandboxRecord>;

class Sandboxes {
 public:
  explicit Sandboxes(JetStream& jetstream) : jetstream_(jetstream) {}

  Bucket<SandboxRecord> records(const Tenant& tenant) {
    return {jetstream_, "sandboxes_" + tenant.str()};
  }

  // Nothing if there is none, or it was deleted.
  Task<std::optional<StoredSandbox>> Find(const SandboxKey& key);
  // The same, but kNotFound.
  Task<StoredSandbox> Get(const SandboxKey& key);
  // Compare-and-set against `known` alone. Nothing if the record has changed since.
  Task<std::optional<StoredSandbox>> Replace(const SandboxKey& key, uint64_t known,
                                             SandboxRecord record);
  void Announce(const Tenant& tenant, SandboxEvent::Type type, const SandboxRecord& record);

 private:
  JetStream& jetstream_;
};

}  // namespace bulkhead
