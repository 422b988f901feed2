// Sealed secrets, by tenant and name. Nothing here can open one.
#pragma once

#include "model/names.h"
#include "schemas/secret.pb.h"
#include "store/jetstream/bucket.h"

namespace bulkhead {

class Secrets {
 public:
  explicit Secrets(JetStream& jetstream) : bucket_(jetstream, "secrets") {}

  Task<> Ensure() { return bucket_.Ensure(); }

  // With `replaced`, kConflict unless that is the version that it has now; 0 for no secret.
  Task<> Put(const Tenant& tenant, const SecretRecord& record,
             std::optional<uint32_t> replaced = {});
  // These two throw kNotFound if there is none.
  Task<SecretRecord> Get(const Tenant& tenant, const std::string& name);
  Task<SecretInfo> Remove(const Tenant& tenant, const std::string& name);
  Task<std::vector<SecretInfo>> List(const Tenant& tenant);
  Task<> EraseAllOf(const Tenant& tenant);

 private:
  Bucket<SecretRecord> bucket_;
};

}  // namespace bulkhead
