#pragma once

#include "api/client/system.h"

namespace bulkhead {

// It reads no other sandbox's records, however many the tenant has.
Task<SandboxFamily> FamilyOf(System& system, const SandboxKey& key);

}  // namespace bulkhead
