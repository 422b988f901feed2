#include "store/records/tenants.h"

#include "base/async/combinators.h"
#include "base/messages.h"

namespace bulkhead {

Task<> Tenants::Open() {
  if (!notices_)
    notices_.emplace(records_.Watch("*", [this](const StoredTenant& record) { Note(record); }));
  co_await records_.EnsureIfPresent();
  co_await CatchUp();
  if (tasks_.empty()) tasks_.Spawn(KeepUp());
}

Task<std::optional<StoredTenant>> Tenants::Replace(uint64_t known, TenantRecord record) {
  const std::optional<uint64_t> revision =
      co_await records_.TryPut(record.tenant().name(), record, known);
  if (!revision) co_return std::nullopt;
  const StoredTenant stored{std::move(record), *revision};
  Note(stored);
  co_return stored;
}

std::shared_ptr<Tenants::Listener> Tenants::OnDeletion(Listener forget) {
  const auto listener = std::make_shared<Listener>(std::move(forget));
  listeners_.push_back(listener);
  return listener;
}

Task<> Tenants::AwaitDeletion(Tenant tenant) {
  while (!IsBeingDeleted(tenant)) co_await changed_.Wait();
}

Task<> Tenants::KeepUp() {
  for (;;) {
    co_await Sleep(5s);
    co_await Failure(CatchUp());
  }
}

// An erasure leaves nothing to read, and shows only in the count.
Task<> Tenants::CatchUp() {
  const StreamState state = co_await records_.State();
  if (state.last_sequence > read_to_) {
    for (const StoredTenant& record : co_await records_.After(read_to_)) Note(record);
    read_to_ = state.last_sequence;
  }
  if (state.messages == revisions_.size()) co_return;
  const std::vector<std::string> names = co_await records_.Keys();
  for (const auto& [tenant, revision] : std::map(revisions_)) {
    if (revision > state.last_sequence || std::ranges::count(names, tenant.str()) > 0) continue;
    const bool was_told = quotas_.StateOf(tenant) == TenantInfo::DELETED;
    revisions_.erase(tenant);
    quotas_.records.erase(tenant);
    if (!was_told) TellOfDeletion(tenant);
    changed_.Notify();
  }
}

void Tenants::Note(const StoredTenant& record) {
  const TenantInfo& now = record->tenant();
  const Tenant tenant(now.name());
  if (revisions_[tenant] >= record.revision) return;
  revisions_[tenant] = record.revision;
  const TenantInfo before = std::exchange(quotas_.records[tenant], now);
  const bool is_another = !before.name().empty() && before.state() != TenantInfo::DELETED &&
                          FromTimestamp(before.created_at()) != FromTimestamp(now.created_at());
  if (is_another || (now.state() >= TenantInfo::DELETING && now.state() != before.state()))
    TellOfDeletion(tenant);
  changed_.Notify();
}

void Tenants::TellOfDeletion(const Tenant& tenant) {
  listeners_.remove_if([](const auto& listener) { return listener.expired(); });
  for (const auto& listener : listeners_) {
    if (const auto forget = listener.lock()) (*forget)(tenant);
  }
}

}  // namespace bulkhead
