// Who is asking: the holder of an API key, or of a token that was given to one.
#pragma once

#include "schemas/config.pb.h"
#include "store/records/api_keys.h"

namespace bulkhead {

// The tenant of the operator's own key, which always exists.
inline Tenant DefaultTenant() { return Tenant("default"); }

struct Caller {
  static Caller Of(const KeyRecord& record);

  Tenant tenant;
  bool admin = false;
  // Empty for a token of 0.1, which gave the same to all of a tenant's keys.
  std::string key_id;
  std::string key_digest;  // Known only to the store and to whoever has the key.
};

class Callers {
 public:
  Callers(const Config& config, ApiKeys& keys) : config_(config), keys_(keys) {}

  // kUnauthenticated unless the key is good at this moment.
  Task<Caller> Authenticate(std::string_view key);
  // Nothing if the tenant has no such key, or it was revoked. Without an id any of the tenant's
  // keys may be meant, so there is nothing once one of them was revoked.
  Task<std::optional<Caller>> Find(const Tenant& tenant, const std::string& key_id);
  // For `api.admin_key`, if there is one.
  std::optional<Caller> Operator() const;

 private:
  const Config& config_;
  ApiKeys& keys_;
};

}  // namespace bulkhead
