// Who is asking: the holder of an API key, or of a token that was given to one.
#pragma once

#include "model/roles.h"
#include "store/store.h"

namespace bulkhead {

// The tenant of the operator's own key, which always exists.
inline Tenant DefaultTenant() { return Tenant("default"); }

struct Caller {
  static Caller Of(const KeyRecord& record);

  Tenant tenant;  // That it acts as. Only an admin's key can be of another.
  Role role = Role::kRunner;
  // Empty for a token of 0.1, which gave the same to all of a tenant's keys.
  std::string key_id;
  std::string key_digest;  // Known only to the store and to whoever has the key.
  ApiKey key;
  std::string traceparent;  // Of the request, if that is traced.
};

class Callers {
 public:
  explicit Callers(Store& store) : store_(store) {}

  // kUnauthenticated unless the key is good at this moment, and kPermissionDenied if its tenant is
  // suspended.
  Task<Caller> Authenticate(std::string_view key);
  // Nothing if the tenant has no such key that is good, and it is no admin's either. Without an id
  // any of the tenant's keys may be meant, so there is nothing once one of them was revoked.
  Task<std::optional<Caller>> Find(const Tenant& tenant, const std::string& key_id);
  // For `api.admin_key`, if there is one.
  std::optional<Caller> Operator() const;

 private:
  Store& store_;
};

}  // namespace bulkhead
