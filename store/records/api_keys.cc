#include "store/records/api_keys.h"

#include "base/crypto.h"
#include "base/text/text.h"
#include "model/roles.h"

namespace bulkhead {
namespace {

ApiKey WithRole(ApiKey key) {
  const Role role = RoleOf(key);
  key.set_role(NameOf(role));
  key.set_admin(role == Role::kAdmin);
  return key;
}

std::string IdOfKey(std::string_view text) {
  return std::string(Cut(Cut(text, '_').second, '_').first);
}

}  // namespace

std::string NewApiKeyText() { return Format("bh_{}_{}", RandomHex(6), RandomHex(20)); }

std::string ToE2bKey(std::string_view key) { return "e2b_" + Hex(key); }

std::string FromE2bKey(std::string_view text) {
  const std::string key = ParseHex(Cut(text, '_').second).value_or("");
  return ToE2bKey(key) == text ? key : std::string(text);
}

Task<ApiKey> ApiKeys::Create(ApiKey wanted) {
  if (wanted.name().size() > 200)
    Fail(Code::kInvalidArgument, "a key's name is at most 200 bytes long");
  const std::string text = NewApiKeyText();
  KeyRecord record;
  record.set_sha256(Sha256Hex(text));
  ApiKey& key = *record.mutable_key() = WithRole(std::move(wanted));
  key.set_id(IdOfKey(text));
  *key.mutable_created_at() = ToTimestamp(WallNow());
  co_await bucket_.Put(key.id(), record, 0);
  key.set_key(text);
  co_return key;
}

Task<std::optional<KeyRecord>> ApiKeys::Authenticate(std::string_view text) {
  const std::optional<KeyRecord> record = co_await FindLive(IdOfKey(text));
  if (!record || !EqualInConstantTime(record->sha256(), Sha256Hex(text))) co_return std::nullopt;
  co_return record;
}

void ApiKeys::NoteUse(const std::string& id) {
  const auto [noted, is_first] = noted_at_.try_emplace(id, Now());
  if (!is_first && Now() - noted->second < 1min) return;
  noted->second = Now();
  KeyUse use;
  *use.mutable_at() = ToTimestamp(WallNow());
  notes_.Spawn(Discard(Failure(uses_.Put(id, use))));
}

Task<std::vector<ApiKey>> ApiKeys::List(std::optional<Tenant> tenant) {
  std::vector<ApiKey> keys;
  for (const auto& record : co_await bucket_.Before(UINT64_MAX, SIZE_MAX)) {
    if (record->revoked() || (tenant && record->key().tenant() != tenant->str())) continue;
    const auto use = co_await uses_.Get(record->key().id());
    ApiKey& key = keys.emplace_back(WithRole(record->key()));
    if (use) *key.mutable_last_used_at() = use->value.at();
  }
  co_return keys;
}

Task<std::vector<Versioned<KeyRecord>>> ApiKeys::ChangedAfter(uint64_t revision) {
  co_return co_await bucket_.After(revision);
}

Task<ApiKey> ApiKeys::Revoke(KeyRecord record) {
  record.set_revoked(true);
  // In this order, a revocation that breaks off can be repeated.
  co_await last_revoked_.Put(record.key().tenant(), record);
  co_await bucket_.Put(record.key().id(), record);
  co_return WithRole(record.key());
}

Task<> ApiKeys::EraseAllOf(const Tenant& tenant) {
  for (const auto& record : co_await bucket_.After(0)) {
    if (record->key().tenant() != tenant.str()) continue;
    if (const auto use = co_await uses_.Get(record->key().id()))
      co_await uses_.Erase(use->revision);
    co_await bucket_.Erase(record.revision);
  }
  if (const auto last = co_await last_revoked_.Get(tenant.str()))
    co_await last_revoked_.Erase(last->revision);
}

Task<bool> ApiKeys::AnyWasRevoked(const Tenant& tenant) {
  co_return (co_await last_revoked_.Get(tenant.str())).has_value();
}

Nats::Subscription ApiKeys::WatchRevocations(std::function<void(const ApiKey&)> handler) {
  return bucket_.Watch("*", [handler = std::move(handler)](const Versioned<KeyRecord>& record) {
    if (record->revoked()) handler(record->key());
  });
}

Task<std::optional<KeyRecord>> ApiKeys::FindLive(const std::string& id) {
  if (!IsName(id, 32)) co_return std::nullopt;
  auto record = co_await bucket_.Get(id);
  if (!record || record->value.revoked()) co_return std::nullopt;
  co_return std::move(record->value);
}

}  // namespace bulkhead
