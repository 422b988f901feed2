// Setting and removing a tenant's secrets, in no protocol's terms.
#pragma once

#include "api/client/system.h"

namespace bulkhead {

// The gateways' public key. kUnavailable if the operator has given none.
std::string SealingKey(const Config& config);

// Both are kConflict for a secret that comes from a file of the operator's.
Task<> StoreSecret(System& system, const Tenant& tenant, const SecretRecord& record,
                   std::optional<uint32_t> replaced_version = {});
Task<SecretInfo> DiscardSecret(System& system, const Tenant& tenant, const std::string& name);

}  // namespace bulkhead
