// Answers the NATS servers when they ask whom to admit, and expels those whose keys have ended.
#pragma once

#include "api/client/system.h"
#include "base/clients/nats_jwt.h"

namespace bulkhead {

// What a tenant's clients must have their replies sent under.
std::string InboxPrefixOf(const Tenant& tenant);

// It is derived from the password in `nats.system_url`.
NatsIssuer IssuerFor(const Config::Nats& config);

// `nats` is in the system account.
Task<> RunNatsAuthority(System& system, Nats& nats);

}  // namespace bulkhead
