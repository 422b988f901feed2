#include "store/records/api_keys.h"

#include "base/crypto.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

std::string IdOfKey(std::string_view text) {
  return std::string(Cut(Cut(text, '_').second, '_').first);
}

}  // namespace

std::string NewApiKeyText() { return Format("bh_{}_{}", RandomHex(6), RandomHex(20)); }

std::string ToE2bKey(std::string_view key) { return "e2b_" + Hex(key); }

std::string FromE2bKey(std::string_view text) {
  const std::string_view digits = Cut(text, '_').second;
  std::string key;
  for (size_t at = 0; at + 1 < digits.size(); at += 2) {
    unsigned char byte = 0;
    std::from_chars(&digits[at], &digits[at] + 2, byte, 16);
    key += static_cast<char>(byte);
  }
  return ToE2bKey(key) == text ? key : std::string(text);
}

Task<ApiKey> ApiKeys::Create(const Tenant& tenant, std::string name, bool admin) {
  if (name.size() > 200) Fail(Code::kInvalidArgument, "a key's name is at most 200 bytes long");
  const std::string text = NewApiKeyText();
  KeyRecord record;
  record.set_sha256(Sha256Hex(text));
  ApiKey& key = *record.mutable_key();
  key.set_id(IdOfKey(text));
  key.set_tenant(tenant.str());
  key.set_name(std::move(name));
  key.set_admin(admin);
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

Task<std::vector<ApiKey>> ApiKeys::List() {
  std::vector<ApiKey> keys;
  for (const auto& record : co_await bucket_.Before(UINT64_MAX, SIZE_MAX)) {
    if (!record->revoked()) keys.push_back(record->key());
  }
  co_return keys;
}

Task<std::vector<Versioned<KeyRecord>>> ApiKeys::ChangedAfter(uint64_t revision) {
  co_return co_await bucket_.After(revision);
}

Task<ApiKey> ApiKeys::Revoke(const std::string& id) {
  std::optional<KeyRecord> record = co_await FindLive(id);
  if (!record) Fail(Code::kNotFound, "there is no such key; `bulkhead key list` shows their ids");
  record->set_revoked(true);
  // In this order, a revocation that breaks off can be repeated.
  co_await last_revoked_.Put(record->key().tenant(), *record);
  co_await bucket_.Put(id, *record);
  co_return record->key();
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
