// What a tenant may use. All of this is pure.
#pragma once

#include <map>

#include "model/names.h"
#include "model/resources.h"

namespace bulkhead {

// What a tenant's machines hold, on one worker or on all.
struct TenantUsage {
  bool operator==(const TenantUsage&) const = default;

  uint32_t vms = 0;
  Resources size;
};

// Each tenant's, as of now: that of its record, over its table in the config, over the one for all.
class Quotas {
 public:
  explicit Quotas(const Config& config) : config_(config) {}

  // A zero is no limit, except that the queue always has one.
  Quota Of(const Tenant& tenant) const;
  TenantInfo::State StateOf(const Tenant& tenant) const;
  // Nothing of a tenant that is not may start.
  bool IsActive(const Tenant& tenant) const { return StateOf(tenant) == TenantInfo::ACTIVE; }

  // Of the tenants that have one. The store keeps these up to date.
  std::map<Tenant, TenantInfo> records;

 private:
  const Config& config_;
};

// For all of the tenant's machines together.
Resources LimitsOf(const Quota& quota);

// How many machines of this size it allows.
uint32_t MostVms(const Quota& quota, const Resources& size);

// Throws kInvalidArgument if one machine of this size is more than it allows.
void RequireWithinQuota(const Quota& quota, const Resources& size);
[[noreturn]] void FailAsLargerThanQuota(const Quota& quota);

}  // namespace bulkhead
