#include "api/e2b/directory.h"

namespace bulkhead::e2b {
namespace {

// A deleted sandbox's record is erased some time after this, and would then never be heard of.
constexpr Duration kLongestAbsence = 5min;

}  // namespace

Task<std::optional<SandboxKey>> Directory::FindById(const SandboxId& id) {
  if (!sandboxes_.contains(id)) co_await CatchUp();
  const auto found = sandboxes_.find(id);
  if (found == sandboxes_.end() || found->second.size() != 1) co_return std::nullopt;
  co_return SandboxKey{found->second.begin()->first, id};
}

Task<std::optional<SandboxKey>> Directory::FindByAgentToken(
    const std::function<bool(const std::string&)>& fits) {
  if (auto key = co_await Search(fits)) co_return key;
  co_await CatchUp();
  co_return co_await Search(fits);
}

Task<std::optional<SandboxKey>> Directory::Search(
    const std::function<bool(const std::string&)>& fits) {
  size_t tried = 0;
  for (auto next = sandboxes_.begin(); next != sandboxes_.end();) {
    const SandboxId id = next->first;
    for (const auto& [tenant, token] : next->second) {
      if (!token.empty() && fits(token)) co_return SandboxKey{tenant, id};
    }
    if (++tried % 256 == 0) co_await Yield();
    next = sandboxes_.upper_bound(id);
  }
  co_return std::nullopt;
}

Task<> Directory::CatchUp() {
  const Time asked = Now();
  const auto turn = co_await reading_.Acquire();
  if (caught_up_ >= asked) co_return;
  const Time began = Now();
  if (began - caught_up_ > kLongestAbsence) {
    sandboxes_.clear();
    seen_.clear();
  }
  for (const Tenant& tenant : co_await store_.jobs.queue().Tenants()) {
    for (const StoredSandbox& record :
         co_await store_.sandboxes.records(tenant).After(seen_[tenant])) {
      seen_[tenant] = record.revision;
      const SandboxId id(record->sandbox().id());
      Tokens& tokens = sandboxes_[id];
      tokens[tenant] = record->sandbox().agent_token();
      if (record->sandbox().state() == Sandbox::DELETED) tokens.erase(tenant);
      if (tokens.empty()) sandboxes_.erase(id);
    }
  }
  caught_up_ = began;
}

}  // namespace bulkhead::e2b
