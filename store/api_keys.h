// API keys. Only a key's SHA-256 is stored; a key is random, so a slow hash would add nothing.
#pragma once

#include "schemas/store.pb.h"
#include "store/bucket.h"
#include "store/names.h"

namespace bulkhead {

// "bh_<id>_<secret>"
std::string NewApiKeyText();

class ApiKeys {
 public:
  explicit ApiKeys(JetStream& jetstream) : bucket_(jetstream, "keys") {}

  Task<> Ensure() { return bucket_.Ensure(); }

  // The only time that the key's text is known.
  Task<ApiKey> Create(const Tenant& tenant, std::string name, bool admin);
  // Nothing if the key is unknown or revoked.
  Task<std::optional<ApiKey>> Authenticate(std::string_view text);
  Task<std::vector<ApiKey>> List();
  Task<ApiKey> Revoke(const std::string& id);

 private:
  Task<std::optional<KeyRecord>> FindLive(const std::string& id);

  Bucket<KeyRecord> bucket_;
};

}  // namespace bulkhead
