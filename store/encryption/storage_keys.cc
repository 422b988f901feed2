#include "store/encryption/storage_keys.h"

#include "base/crypto.h"
#include "base/messages.h"
#include "base/text/text.h"
#include "store/encryption/key_file.h"

namespace bulkhead {
namespace {

SecretKey WrapperFor(const Tenant& tenant, const SecretKey& key) {
  return key.Derive("tenant " + tenant.str());
}

}  // namespace

void StorageKeys::RequireKeyFile() const { InstallationKeys(); }

Task<SecretKey> StorageKeys::ForWriting(const Tenant& tenant) {
  auto record = co_await records_.Get(tenant.str());
  if (!record) {
    const SecretKey key(RandomBytes(SecretKey::kBytes));
    StorageKeyRecord fresh;
    fresh.mutable_key()->set_tenant(tenant.str());
    fresh.mutable_key()->set_id(Hex(key.id()));
    *fresh.mutable_key()->mutable_created_at() = ToTimestamp(WallNow());
    Wrap(key, fresh);
    record = co_await records_.Create(tenant.str(), fresh);
  }
  if (record->value.key().destroyed()) {
    Fail(Code::kConflict,
         "the data of tenant {0} is being destroyed; if that was interrupted, run `bulkhead "
         "storage-key destroy {0}` again",
         tenant.str());
  }
  co_return Unwrap(record->value);
}

Task<SecretKey> StorageKeys::ForReading(const Tenant& tenant, std::string id) {
  const auto record = co_await records_.Get(tenant.str());
  if (!record || record->value.key().id() != id || record->value.key().destroyed())
    Fail(Code::kDataLoss, "it was encrypted with key {} of tenant {}, which was destroyed", id,
         tenant.str());
  co_return Unwrap(record->value);
}

Task<StorageKey> StorageKeys::Rotate(const Tenant& tenant) {
  for (;;) {
    auto record = co_await records_.Get(tenant.str());
    if (!record || record->value.key().destroyed())
      Fail(Code::kNotFound, "tenant {} has no storage key yet", tenant.str());
    Wrap(Unwrap(record->value), record->value);
    if (co_await records_.TryPut(tenant.str(), record->value, record->revision))
      co_return record->value.key();
  }
}

Task<std::vector<StorageKey>> StorageKeys::List() {
  std::map<std::string, StorageKey> by_tenant;
  for (const auto& record : co_await records_.After(0))
    by_tenant[record->key().tenant()] = record->key();
  std::vector<StorageKey> keys;
  keys.reserve(by_tenant.size());
  for (auto& [tenant, key] : by_tenant) keys.push_back(std::move(key));
  co_return keys;
}

Task<StorageKey> StorageKeys::Destroy(const Tenant& tenant, Task<> remove_data) {
  StorageKeyRecord gone;
  gone.mutable_key()->set_tenant(tenant.str());
  std::optional<uint64_t> revision;
  while (!revision) {
    if (const auto record = co_await records_.Get(tenant.str())) {
      *gone.mutable_key() = record->value.key();
      co_await records_.Erase(record->revision, JetStream::Removal::kShred);
    }
    gone.mutable_key()->set_destroyed(true);
    revision = co_await records_.TryPut(tenant.str(), gone, 0);
  }
  co_await remove_data;
  DestructionRecord destruction;
  destruction.set_tenant(tenant.str());
  *destruction.mutable_at() = ToTimestamp(WallNow());
  co_await destructions_.Put(tenant.str(), destruction);
  co_await records_.Erase(*revision);
  co_return gone.key();
}

Path StorageKeys::OwnFileOf(const Tenant& tenant) const {
  return Path(config_.tenant_keys()) / (tenant.str() + ".key");
}

std::vector<SecretKey> StorageKeys::InstallationKeys() const {
  std::vector<SecretKey> keys = ReadKeyFile(config_.key());
  if (!keys.empty()) return keys;
  Fail(Code::kPermissionDenied,
       "the storage key {} is missing. Copy it from another host or a backup; for an installation "
       "that never had one, `bulkhead keygen` makes it",
       Quote(config_.key()));
}

void StorageKeys::Wrap(const SecretKey& key, StorageKeyRecord& record) const {
  const Tenant tenant(record.key().tenant());
  const std::vector<SecretKey> own = ReadKeyFile(OwnFileOf(tenant));
  const SecretKey wrapper = own.empty() ? InstallationKeys().back() : own.back();
  record.mutable_key()->set_own(!own.empty());
  record.mutable_key()->set_wrapped_by(Hex(wrapper.id()));
  record.set_nonce(RandomBytes(SecretKey::kNonceBytes));
  record.clear_wrapped();
  WrapperFor(tenant, wrapper).Encrypt(record.nonce(), key.bytes(), *record.mutable_wrapped());
}

SecretKey StorageKeys::Unwrap(const StorageKeyRecord& record) const {
  const Tenant tenant(record.key().tenant());
  for (const Path& file : {OwnFileOf(tenant), Path(config_.key())}) {
    for (const SecretKey& wrapper : ReadKeyFile(file)) {
      if (const auto key = WrapperFor(tenant, wrapper).Decrypt(record.nonce(), record.wrapped()))
        return SecretKey(*key);
    }
  }
  Fail(
      Code::kPermissionDenied,
      "the data of tenant {} needs the storage key {}, which is not in {}. Nothing is lost: put it "
      "back, on every host",
      tenant.str(), record.key().wrapped_by(),
      Quote(record.key().own() ? OwnFileOf(tenant).native() : config_.key()));
}

}  // namespace bulkhead
