#include "model/quota.h"

#include "base/error.h"

namespace bulkhead {

Config::Quota QuotaOf(const Config& config, const Tenant& tenant) {
  Config::Quota quota = config.quota();
  if (config.quotas().contains(tenant.str())) quota.MergeFrom(config.quotas().at(tenant.str()));
  if (quota.max_queued() == 0) quota.set_max_queued(config.jobs().max_queued());
  return quota;
}

Resources LimitsOf(const Config::Quota& quota) {
  return {quota.max_vcpus(), quota.max_memory_mib(), quota.max_disk_mib()};
}

uint32_t MostVms(const Config::Quota& quota, const Resources& size) {
  const uint32_t by_size = size.TimesIn(LimitsOf(quota).Or(kUnlimited));
  return quota.max_vms() > 0 ? std::min(quota.max_vms(), by_size) : by_size;
}

void RequireWithinQuota(const Config::Quota& quota, const Resources& size) {
  if (!size.FitsIn(LimitsOf(quota).Or(kUnlimited))) FailAsLargerThanQuota(quota);
}

void FailAsLargerThanQuota(const Config::Quota& quota) {
  Fail(Code::kInvalidArgument, "the VM needs more than the tenant's quota of {}",
       LimitsOf(quota).ToString());
}

}  // namespace bulkhead
