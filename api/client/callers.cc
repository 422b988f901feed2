#include "api/client/callers.h"

#include "base/crypto.h"
#include "base/messages.h"

namespace bulkhead {
namespace {

// The ids of stored keys are hexadecimal.
constexpr const char* kOperatorKeyId = "operator";

bool HasExpired(const ApiKey& key) {
  return key.has_expires_at() && FromTimestamp(key.expires_at()) <= WallNow();
}

}  // namespace

Caller Caller::Of(const KeyRecord& record) {
  const ApiKey& key = record.key();
  return {Tenant(key.tenant()), RoleOf(key), key.id(), record.sha256(), key};
}

Task<Caller> Callers::Authenticate(std::string_view key) {
  if (key.empty()) {
    Fail(Code::kUnauthenticated, "send an API key, as the header `Authorization: Bearer KEY`");
  }
  if (EqualInConstantTime(key, store_.config.api().admin_key())) co_return *Operator();
  const std::optional<KeyRecord> known = co_await store_.keys.Authenticate(key);
  if (!known || store_.tenants.IsBeingDeleted(Tenant(known->key().tenant())))
    Fail(Code::kUnauthenticated, "the API key is unknown or revoked");
  if (HasExpired(known->key())) Fail(Code::kUnauthenticated, "the API key has expired");
  const Caller caller = Caller::Of(*known);
  if (!store_.quotas.IsActive(caller.tenant))
    Fail(Code::kPermissionDenied, "tenant {} is suspended; ask an admin", caller.tenant.str());
  store_.keys.NoteUse(caller.key_id);
  co_return caller;
}

Task<std::optional<Caller>> Callers::Find(const Tenant& tenant, const std::string& key_id) {
  std::optional<Caller> found;
  if (key_id.empty()) {
    if (!co_await store_.keys.AnyWasRevoked(tenant)) found = Caller{tenant};
  } else if (key_id == kOperatorKeyId) {
    found = Operator();
  } else if (const std::optional<KeyRecord> record = co_await store_.keys.FindLive(key_id)) {
    found = Caller::Of(*record);
  }
  if (!found || HasExpired(found->key) || !store_.quotas.IsActive(found->tenant) ||
      (found->tenant != tenant && found->role != Role::kAdmin))
    co_return std::nullopt;
  found->tenant = tenant;
  co_return found;
}

std::optional<Caller> Callers::Operator() const {
  const std::string& text = store_.config.api().admin_key();
  if (text.empty()) return std::nullopt;
  KeyRecord record;
  record.set_sha256(Sha256Hex(text));
  record.mutable_key()->set_id(kOperatorKeyId);
  record.mutable_key()->set_tenant(DefaultTenant().str());
  record.mutable_key()->set_admin(true);
  return Caller::Of(record);
}

}  // namespace bulkhead
