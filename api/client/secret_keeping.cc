#include "api/client/secret_keeping.h"

#include "base/log.h"
#include "base/text/text.h"
#include "model/egress/secret.h"

namespace bulkhead {
namespace {

void RequireStoredSecret(const Config& config, const Tenant& tenant, const std::string& name) {
  if (egress::FindSecretFile(config.gateway(), tenant.str(), name))
    Fail(Code::kConflict, "the secret {} comes from a file of the operator's", Quote(name));
}

}  // namespace

std::string SealingKey(const Config& config) {
  const Path file = config.gateway().sealing_public_key();
  if (!Exists(file))
    Fail(Code::kUnavailable, "the operator has not set gateway.sealing_public_key");
  return ReadFile(file);
}

Task<> StoreSecret(System& system, const Tenant& tenant, const SecretRecord& record,
                   std::optional<uint32_t> replaced_version) {
  RequireStoredSecret(system.config, tenant, record.info().name());
  co_await system.store.secrets.Put(tenant, record, replaced_version);
  LogInfo("set a secret", {{"tenant", tenant.str()}, {"secret", record.info().name()}});
}

Task<SecretInfo> DiscardSecret(System& system, const Tenant& tenant, const std::string& name) {
  RequireStoredSecret(system.config, tenant, name);
  SecretInfo info = co_await system.store.secrets.Remove(tenant, name);
  LogInfo("removed a secret", {{"tenant", tenant.str()}, {"secret", name}});
  co_return info;
}

}  // namespace bulkhead
