#include "api/client/tenant_client.h"

#include "api/stream_settings.h"
#include "base/async/combinators.h"
#include "base/messages.h"
#include "templates/tenant_data.h"

namespace bulkhead {
namespace {

TenantRecord RecordOf(const Tenant& tenant) {
  TenantRecord record;
  record.mutable_tenant()->set_name(tenant.str());
  record.mutable_tenant()->set_state(TenantInfo::ACTIVE);
  return record;
}

[[noreturn]] void FailAsBeingDeleted(const Tenant& tenant) {
  Fail(Code::kConflict, "tenant {} is being deleted", tenant.str());
}

}  // namespace

Task<TenantInfo> TenantClient::Create(const Tenant& tenant, const Quota& quota) {
  TenantRecord record = RecordOf(tenant);
  *record.mutable_tenant()->mutable_created_at() = ToTimestamp(WallNow());
  *record.mutable_tenant()->mutable_quota() = quota;
  const auto earlier = co_await store_.tenants.Find(tenant);
  if (earlier && earlier->value.tenant().state() == TenantInfo::DELETING)
    FailAsBeingDeleted(tenant);
  // A record without a queue is of a creation that broke off, or of a deletion that is over.
  if (co_await store_.jobs.queue().Has(tenant) ||
      !co_await store_.tenants.Replace(earlier ? earlier->revision : 0, record))
    Fail(Code::kConflict, "there is a tenant {} already", tenant.str());
  co_await store_.jobs.AddTenant(tenant);
  co_return Shown(record.tenant());
}

Task<> TenantClient::Ensure(const Tenant& tenant) {
  const std::optional<Error> error = co_await Failure(Create(tenant, {}));
  if (!error) co_return;
  const auto record = co_await store_.tenants.Find(tenant);
  if (error->code() != Code::kConflict ||
      (record && record->value.tenant().state() >= TenantInfo::DELETING))
    throw Error(*error);
  co_await store_.jobs.AddTenant(tenant);
}

Task<TenantList> TenantClient::List() {
  std::map<Tenant, TenantInfo> all;
  for (const Tenant& tenant : co_await store_.jobs.queue().Tenants())
    all[tenant] = RecordOf(tenant).tenant();
  for (const auto& [tenant, info] : store_.quotas.records) all[tenant] = info;
  TenantList list;
  for (const auto& [tenant, info] : all) {
    if (info.state() != TenantInfo::DELETED) *list.add_tenants() = Shown(info);
  }
  co_return list;
}

Task<TenantInfo> TenantClient::Get(const Tenant& tenant) {
  co_return Shown((co_await Read(tenant))->tenant());
}

Task<> TenantClient::RequireUsable(const Tenant& tenant) {
  if ((co_await Read(tenant))->tenant().state() == TenantInfo::DELETING) FailAsBeingDeleted(tenant);
}

Task<TenantInfo> TenantClient::Update(const Tenant& tenant, const TenantUpdate& update) {
  std::optional<StoredTenant> stored;
  while (!stored) {
    auto [record, revision] = co_await Read(tenant);
    TenantInfo& info = *record.mutable_tenant();
    if (info.state() == TenantInfo::DELETING) FailAsBeingDeleted(tenant);
    if (update.has_suspended())
      info.set_state(update.suspended() ? TenantInfo::SUSPENDED : TenantInfo::ACTIVE);
    if (update.clear_quota()) info.clear_quota();
    info.mutable_quota()->MergeFrom(update.quota());
    // Nothing was counted while it had no limit.
    if (!store_.usage.IsLimited(tenant)) co_await store_.usage.Forget(tenant);
    stored = co_await store_.tenants.Replace(revision, record);
  }
  co_await UpdateStreamsOf(store_, tenant);
  if (update.suspended())
    co_await ForEachSandbox(tenant, [this](SandboxKey key) -> Task<Sandbox> {
      co_return co_await sandboxes_.Pause(key);
    });
  co_return Shown(stored->value.tenant());
}

Task<StorageKey> TenantClient::DestroyData(const Tenant& tenant) {
  co_await Read(tenant);
  const auto remove = [&]() -> Task<> {
    co_await ForEachSandbox(tenant, [this](SandboxKey key) -> Task<Sandbox> {
      co_return co_await sandboxes_.Delete(key, /*discard_writes=*/true);
    });
    co_await RemoveStoredData(store_, tenant);
    if (store_.usage.IsLimited(tenant)) co_await CountStoredBytes(store_, tenant);
  };
  co_return co_await store_.storage_keys.Destroy(tenant, remove());
}

Task<TenantInfo> TenantClient::Delete(const Tenant& tenant, Duration wait) {
  StoredTenant record = co_await Read(tenant);
  while (record->tenant().state() != TenantInfo::DELETING) {
    record.value.mutable_tenant()->set_state(TenantInfo::DELETING);
    const auto stored = co_await store_.tenants.Replace(record.revision, record.value);
    record = stored ? *stored : co_await Read(tenant);
  }
  TenantInfo info = record->tenant();
  const auto await_end = [&]() -> Task<> {
    for (;; co_await Sleep(100ms)) {
      const auto now = co_await Retry([&] { return store_.tenants.Find(tenant); });
      if (!now || now->value.tenant().state() < TenantInfo::DELETING)
        co_return info.set_state(TenantInfo::DELETED);
    }
  };
  co_await Within(wait, await_end());
  co_return info;
}

Task<StoredTenant> TenantClient::Read(const Tenant& tenant) {
  const std::optional<StoredTenant> record = co_await store_.tenants.Find(tenant);
  if (record && record->value.tenant().state() != TenantInfo::DELETED) co_return *record;
  if (!record && co_await store_.jobs.queue().Has(tenant)) co_return StoredTenant{RecordOf(tenant)};
  Fail(Code::kNotFound, "there is no tenant {}", tenant.str());
}

TenantInfo TenantClient::Shown(TenantInfo info) const {
  *info.mutable_limits() = store_.quotas.Of(Tenant(info.name()));
  return info;
}

Task<> TenantClient::ForEachSandbox(const Tenant& tenant,
                                    std::function<Task<Sandbox>(SandboxKey)> act) {
  Semaphore turns(8);
  std::optional<Error> failure;
  const auto act_on = [&](SandboxId id) -> Task<> {
    const auto turn = co_await turns.Acquire();
    const auto error = co_await Failure(act({tenant, id}));
    if (error && error->code() != Code::kNotFound) failure = error;
  };
  std::vector<Task<>> all;
  for (const std::string& id : co_await store_.sandboxes.records(tenant).Keys())
    all.push_back(act_on(SandboxId(id)));
  co_await All(std::move(all));
  if (failure) throw Error(*failure);
}

}  // namespace bulkhead
