// Finds sandboxes for requests that name no tenant: those for an open port, and signed URLs, which
// do not even name a sandbox. It is only a cache, so what it finds must be read again.
#pragma once

#include <map>

#include "base/async/sync.h"
#include "store/store.h"

namespace bulkhead::e2b {

class Directory {
 public:
  explicit Directory(Store& store) : store_(store) {}

  // Nothing if two tenants have a sandbox with that id.
  Task<std::optional<SandboxKey>> FindById(const SandboxId& id);
  Task<std::optional<SandboxKey>> FindByAgentToken(
      const std::function<bool(const std::string&)>& fits);

 private:
  using Tokens = std::map<Tenant, std::string>;

  // Anybody can cause a miss, so all who wait share one reading of what has changed.
  Task<> CatchUp();
  Task<std::optional<SandboxKey>> Search(const std::function<bool(const std::string&)>& fits);

  Store& store_;
  std::map<SandboxId, Tokens> sandboxes_;
  std::map<Tenant, uint64_t> seen_;  // The last revision.
  Time caught_up_;                   // When the last whole reading began.
  Semaphore reading_{1};
};

}  // namespace bulkhead::e2b
