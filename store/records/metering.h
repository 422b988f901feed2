// What each tenant has used, by day.
//
// Jobs are counted from their records, and the totals are stored together with how far those have
// been read. So whoever counts, and whenever it dies, each job counts once.
#pragma once

#include "model/usage.h"
#include "schemas/tenant_store.pb.h"
#include "store/records/jobs.h"

namespace bulkhead {

class Metering {
 public:
  Metering(JetStream& jetstream, Jobs& jobs) : jetstream_(jetstream), jobs_(jobs) {}

  Task<> EnsureIfPresent(const Tenant& tenant) { co_await machines(tenant).EnsureIfPresent(); }
  // Those that have finished since the last time. It must be called before their records expire.
  Task<JobLedger> CountJobs(const Tenant& tenant);
  // Replaces what that meter has reported for the day.
  Task<> Report(const std::string& meter, const UsageMeter::Reading& reading);
  // Both days are included.
  Task<UsageReport> Read(const Tenant& tenant, Day from, Day to);

 private:
  // One stream has both.
  Bucket<JobLedger> ledger(const Tenant& tenant) {
    return {jetstream_, "metering_" + tenant.str(), kUsageKept};
  }
  Bucket<MachineLedger> machines(const Tenant& tenant) {
    return {jetstream_, "metering_" + tenant.str(), kUsageKept};
  }

  JetStream& jetstream_;
  Jobs& jobs_;
};

}  // namespace bulkhead
