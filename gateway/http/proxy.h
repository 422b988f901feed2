// Takes the requests of one inspected connection to its origin, each after a decision of its own.
// It follows no redirect: the guest's next request is judged like any other.
#pragma once

#include "gateway/http/idle_origins.h"
#include "gateway/http/inspect.h"
#include "gateway/policy_enforcer.h"
#include "gateway/secrets/keyring.h"
#include "gateway/secrets/registry_tokens.h"

namespace bulkhead::gateway {

class Proxy {
 public:
  // The origin is spoken to as the guest speaks: `tls` is nothing for plain HTTP.
  Proxy(PolicyEnforcer& enforcer, Keyring& keyring, RegistryTokens& registry_tokens,
        IdleOrigins& origins, Destination to, std::optional<Alpn> tls);
  ~Proxy() { origins_.Keep(std::move(origin_)); }

  // Must be cancelled once `stop` is set. Throws if the response had to be broken off.
  Task<> Serve(Inbound& guest, Event& stop);

 private:
  class Transaction;

  PolicyEnforcer& enforcer_;
  Keyring& keyring_;
  RegistryTokens& registry_tokens_;
  const Destination to_;
  const bool tls_;
  IdleOrigins& origins_;
  std::unique_ptr<Origin> origin_;
};

// Tells the guest why not, in words. `allow` is what would have admitted the request, if anything.
Task<> RespondWithRefusal(Inbound& guest, const Refusal& refusal, const std::string& allow);

}  // namespace bulkhead::gateway
