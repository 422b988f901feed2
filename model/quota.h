// What a tenant may use. All of this is pure.
#pragma once

#include "model/names.h"
#include "model/resources.h"

namespace bulkhead {

// What a tenant's machines hold, on one worker or on all.
struct TenantUsage {
  bool operator==(const TenantUsage&) const = default;

  uint32_t vms = 0;
  Resources size;
};

// Its own table over the one for all. A zero is no limit, except that the queue always has one.
Config::Quota QuotaOf(const Config& config, const Tenant& tenant);

// For all of the tenant's machines together.
Resources LimitsOf(const Config::Quota& quota);

// How many machines of this size it allows.
uint32_t MostVms(const Config::Quota& quota, const Resources& size);

// Throws kInvalidArgument if one machine of this size is more than it allows.
void RequireWithinQuota(const Config::Quota& quota, const Resources& size);
[[noreturn]] void FailAsLargerThanQuota(const Config::Quota& quota);

}  // namespace bulkhead
