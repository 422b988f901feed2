#include "api/client/sandbox_directory.h"

#include <set>

#include "base/crypto.h"
#include "base/log.h"

namespace bulkhead {
namespace {

SandboxId IdFromDigestOf(std::string_view text) { return SandboxId(Sha256Hex(text).substr(0, 24)); }

}  // namespace

Task<> SandboxDirectory::Open() {
  co_await All(entries_.Ensure(), salts_.Ensure());
  IdSalt fresh;
  fresh.set_salt(RandomHex(32));
  std::optional<Versioned<IdSalt>> stored = co_await salts_.Get("ids");
  salt_ = (stored ? *stored : co_await salts_.Create("ids", fresh))->salt();
  if (tasks_.empty()) tasks_.Spawn(KeepComplete());
}

Task<> SandboxDirectory::AwaitComplete() {
  if (!complete_.is_set() && !co_await Within(10s, complete_.Wait()))
    Fail(Code::kUnavailable, "the api is still reading the sandboxes' records; try again");
}

SandboxId SandboxDirectory::RandomId() { return SandboxId(RandomHex(8)); }

Task<SandboxId> SandboxDirectory::IdFor(const Tenant& tenant, const std::string& idempotency_key) {
  // 0.1 made the id from the key alone. It stands for as long as its sandbox does.
  const SandboxId unsalted = IdFromDigestOf(idempotency_key);
  if (co_await store_.sandboxes.Find({tenant, unsalted})) co_return unsalted;
  co_return IdFromDigestOf(Format("{} {} {}", salt_, tenant.str(), idempotency_key));
}

Task<> SandboxDirectory::Enter(const SandboxKey& key) {
  const auto enter = [&]() -> Task<> {
    // The entry is read first, so that whoever saw an older seed cannot write last.
    auto entry = co_await entries_.GetOrEmpty(key.id.str());
    const auto record = co_await store_.sandboxes.records(key.tenant).Get(key.id.str());
    if (!record) co_return;
    const std::string& seed = record->value.sandbox().agent_token();
    auto& seeds = *entry.value.mutable_seeds();
    if (seeds.contains(key.tenant.str()) && seeds.at(key.tenant.str()) == seed) co_return;
    seeds[key.tenant.str()] = seed;
    entry.value.set_id(key.id.str());
    co_await entries_.Put(key.id.str(), entry.value, entry.revision);
  };
  while (const auto error = co_await Failure(Retry(enter, 10s))) {
    if (error->code() != Code::kConflict) throw Error(*error);
  }
}

Task<std::optional<Tenant>> SandboxDirectory::FindTenant(const SandboxId& id) {
  co_await AwaitComplete();
  const auto entry = co_await entries_.Get(id.str());
  if (!entry || entry->value.seeds().size() != 1) co_return std::nullopt;
  co_return Tenant(entry->value.seeds().begin()->first);
}

Task<> SandboxDirectory::EraseAllOf(const Tenant& tenant) {
  return entries_.EraseIf([tenant](std::string_view, const DirectoryEntry& entry) {
    return entry.seeds().size() == 1 && entry.seeds().contains(tenant.str());
  });
}

Task<> SandboxDirectory::KeepComplete() {
  for (;;) {
    const auto error = co_await Failure(Compare());
    if (error) LogWarning("cannot update the directory of sandboxes", {{"error", error->what()}});
    if (!error) complete_.Set();
    co_await Sleep(error ? 2s : 10min);
  }
}

Task<> SandboxDirectory::Compare() {
  // An entry is written after its record, so one that is older than this search has no excuse.
  const std::vector<Versioned<DirectoryEntry>> earlier = co_await entries_.After(0);
  std::set<std::string> present;
  for (const Tenant& tenant : co_await store_.jobs.queue().Tenants()) {
    for (std::string& id : co_await store_.sandboxes.records(tenant).Keys()) {
      const auto error = co_await Failure(Enter({tenant, SandboxId(id)}));
      if (error && error->transient()) throw Error(*error);
      if (error)  // One bad record must not close everybody's ports.
        LogWarning("cannot enter a sandbox", {{"sandbox", id}, {"error", error->what()}});
      present.insert(std::move(id));
    }
  }
  for (const auto& entry : earlier) {
    if (!present.contains(entry->id())) co_await entries_.Erase(entry.revision);
  }
}

}  // namespace bulkhead
