// What a tenant may use.
#pragma once

#include "model/names.h"
#include "schemas/config.pb.h"

namespace bulkhead {

// Its own table over the one for all. A zero is no limit, except that the queue always has one.
inline Config::Quota QuotaOf(const Config& config, const Tenant& tenant) {
  Config::Quota quota = config.quota();
  if (config.quotas().contains(tenant.str())) quota.MergeFrom(config.quotas().at(tenant.str()));
  if (quota.max_queued() == 0) quota.set_max_queued(config.jobs().max_queued());
  return quota;
}

}  // namespace bulkhead
