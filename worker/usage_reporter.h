// Stores what a worker's sandboxes and builds have used. If it is killed, up to ten seconds are
// lost.
#pragma once

#include "base/crypto.h"
#include "store/store.h"

namespace bulkhead {

class UsageReporter {
 public:
  UsageReporter(Store& store, UsageMeter& meter) : store_(store), meter_(meter) {}

  Task<> KeepReporting();
  // What fails is part of the next report.
  Task<> Report();

 private:
  Store& store_;
  UsageMeter& meter_;
  const std::string id_ = RandomHex(6);
  Semaphore turn_{1};  // Or an earlier total could be stored last.
  const std::shared_ptr<Tenants::Listener> deletions_ =
      store_.tenants.OnDeletion([this](const Tenant& tenant) { meter_.Forget(tenant); });
};

}  // namespace bulkhead
