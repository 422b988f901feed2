#include "model/quota.h"

#include "base/error.h"

namespace bulkhead {

Quota Quotas::Of(const Tenant& tenant) const {
  Quota quota = config_.quota();
  if (config_.quotas().contains(tenant.str())) quota.MergeFrom(config_.quotas().at(tenant.str()));
  if (records.contains(tenant)) quota.MergeFrom(records.at(tenant).quota());
  if (quota.max_queued() == 0) quota.set_max_queued(config_.jobs().max_queued());
  return quota;
}

TenantInfo::State Quotas::StateOf(const Tenant& tenant) const {
  const auto found = records.find(tenant);
  return found == records.end() ? TenantInfo::ACTIVE : found->second.state();
}

Resources LimitsOf(const Quota& quota) {
  return {quota.max_vcpus(), quota.max_memory_mib(), quota.max_disk_mib()};
}

uint32_t MostVms(const Quota& quota, const Resources& size) {
  const uint32_t by_size = size.TimesIn(LimitsOf(quota).Or(kUnlimited));
  return quota.max_vms() > 0 ? std::min(quota.max_vms(), by_size) : by_size;
}

void RequireWithinQuota(const Quota& quota, const Resources& size) {
  if (!size.FitsIn(LimitsOf(quota).Or(kUnlimited))) FailAsLargerThanQuota(quota);
}

void FailAsLargerThanQuota(const Quota& quota) {
  Fail(Code::kInvalidArgument, "the VM needs more than the tenant's quota of {}",
       LimitsOf(quota).ToString());
}

}  // namespace bulkhead
