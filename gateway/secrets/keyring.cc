#include "gateway/secrets/keyring.h"

#include "base/log.h"
#include "base/text.h"
#include "gateway/policy/refusal.h"

namespace bulkhead::gateway {

Task<std::shared_ptr<const Credential>> Keyring::Get(const std::string& name,
                                                     const egress::Host& host) {
  Entry& entry = entries_[name];
  if (const Time now = Now(); now >= entry.stale_at) {
    try {
      entry = {std::make_shared<Credential>(co_await vault_.Open(tenant_, name)), now + 1s};
    } catch (const Error& error) {
      if (error.code() == Code::kNotFound) {
        Refuse(AuditEvent::SECRET_UNAVAILABLE, "there is no secret named {}", Quote(name));
      }
      LogWarning("cannot open a secret",
                 {{"tenant", tenant_}, {"secret", name}, {"error", error.what()}});
      Refuse(AuditEvent::SECRET_UNAVAILABLE, "the gateway cannot open the secret {}", Quote(name));
    }
  }
  if (!entry.credential->IsBoundTo(host)) {
    Refuse(AuditEvent::SECRET_UNAVAILABLE, "the secret {} is not bound to {}", Quote(name),
           host.text());
  }
  co_return entry.credential;
}

}  // namespace bulkhead::gateway
