// A sandbox as E2B's SDKs see it.
#pragma once

#include "api/e2b/routes.h"
#include "schemas/e2b_control.pb.h"

namespace bulkhead::e2b {

// The SDKs enable features by it. This one has all that they know of, and promises nothing later.
constexpr const char* kEnvdVersion = "0.6.4";

Handle HandleOf(const Sandbox& sandbox, const Caller& caller, const Routes& routes);
Description Summarize(const Sandbox& sandbox);
Description DescribeFully(const Sandbox& sandbox, const Caller& caller, const Routes& routes);

// Throws kInvalidArgument for more than a sandbox can be given at once.
uint32_t TimeToLiveMs(uint32_t seconds);

}  // namespace bulkhead::e2b
