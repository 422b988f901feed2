// What becomes of one connection that a guest makes: it is inspected, passed through or refused.
#pragma once

#include "gateway/http/idle_origins.h"
#include "gateway/net/dialer.h"
#include "gateway/policy_enforcer.h"
#include "gateway/secrets/keyring.h"
#include "gateway/secrets/registry_tokens.h"
#include "gateway/tls/authority.h"

namespace bulkhead::gateway {

// What the sandboxes of one gateway share.
struct Services {
  const Config::Gateway& config;
  Authority& authority;
  const Dialer& dialer;
  Vault& vault;
  AuditStore& audit;
};

// What the connections of one sandbox share.
struct SandboxContext {
  SandboxContext(const Services& shared, Identity identity, Policy policy, EgressReport earlier)
      : services(shared),
        enforcer(std::move(identity), std::move(policy), std::move(earlier), shared.audit),
        keyring(shared.vault, enforcer.identity().tenant) {}

  Services services;
  PolicyEnforcer enforcer;
  Keyring keyring;
  RegistryTokens registry_tokens;
  TokenBucket new_certificates;
  IdleOrigins origins{services.dialer};
};

// `stream` begins with a Dial message.
Task<> ServeConnection(SandboxContext& sandbox, std::unique_ptr<Stream> stream);

}  // namespace bulkhead::gateway
