#include "api/client/callers.h"

#include "base/crypto.h"

namespace bulkhead {
namespace {

// The ids of stored keys are hexadecimal.
constexpr const char* kOperatorKeyId = "operator";

}  // namespace

Caller Caller::Of(const KeyRecord& record) {
  const ApiKey& key = record.key();
  return {Tenant(key.tenant()), key.admin(), key.id(), record.sha256()};
}

Task<Caller> Callers::Authenticate(std::string_view key) {
  if (key.empty()) {
    Fail(Code::kUnauthenticated, "send an API key, as the header `Authorization: Bearer KEY`");
  }
  if (EqualInConstantTime(key, config_.api().admin_key())) co_return *Operator();
  const std::optional<KeyRecord> known = co_await keys_.Authenticate(key);
  if (!known) Fail(Code::kUnauthenticated, "the API key is unknown or revoked");
  co_return Caller::Of(*known);
}

Task<std::optional<Caller>> Callers::Find(const Tenant& tenant, const std::string& key_id) {
  std::optional<Caller> found;
  if (key_id.empty()) {
    if (!co_await keys_.AnyWasRevoked(tenant)) found = Caller{tenant};
  } else if (key_id == kOperatorKeyId) {
    found = Operator();
  } else if (const std::optional<KeyRecord> record = co_await keys_.FindLive(key_id)) {
    found = Caller::Of(*record);
  }
  co_return found && found->tenant == tenant ? found : std::nullopt;
}

std::optional<Caller> Callers::Operator() const {
  const std::string& key = config_.api().admin_key();
  if (key.empty()) return std::nullopt;
  return Caller{DefaultTenant(), /*admin=*/true, kOperatorKeyId, Sha256Hex(key)};
}

}  // namespace bulkhead
