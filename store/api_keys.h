// API keys. Only a key's SHA-256 is stored; a key is random, so a slow hash would add nothing.
#pragma once

#include "schemas/store.pb.h"
#include "store/bucket.h"
#include "store/names.h"

namespace bulkhead {

// "bh_<id>_<secret>"
std::string NewApiKeyText();
// Some of E2B's SDKs take only "e2b_" and hexadecimal digits, so any key can be spelled that way.
std::string ToE2bKey(std::string_view key);
// Any other text is returned as it is.
std::string FromE2bKey(std::string_view text);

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
