// Tenants' records, which every role follows. A tenant exists once it has a queue; one that
// Bulkhead 0.1 made has no record until it is changed.
#pragma once

#include <list>

#include "base/async/task_set.h"
#include "model/quota.h"
#include "schemas/tenant_store.pb.h"
#include "store/jetstream/bucket.h"

namespace bulkhead {

using StoredTenant = Versioned<TenantRecord>;

class Tenants {
 public:
  using Listener = std::function<void(const Tenant&)>;

  Tenants(JetStream& jetstream, Quotas& quotas) : records_(jetstream, "tenants"), quotas_(quotas) {}

  // From then on `quotas` has each change at once, or within seconds if NATS loses the notice.
  Task<> Open();

  Task<std::optional<StoredTenant>> Find(const Tenant& tenant) {
    return records_.Get(tenant.str());
  }
  // Nothing unless its revision is still `known`, for which 0 means absent.
  Task<std::optional<StoredTenant>> Replace(uint64_t known, TenantRecord record);
  Task<> Erase(const StoredTenant& deleted) { return records_.Erase(deleted.revision); }

  bool IsBeingDeleted(const Tenant& tenant) const {
    return quotas_.StateOf(tenant) >= TenantInfo::DELETING;
  }
  Signal& changed() { return changed_; }
  // For as long as the result lives, `forget` is called as a tenant's deletion begins, and again as
  // it ends. Its name may then be used anew, and its streams' revisions begin again.
  [[nodiscard]] std::shared_ptr<Listener> OnDeletion(Listener forget);
  Task<> AwaitDeletion(Tenant tenant);

 private:
  Task<> KeepUp();
  Task<> CatchUp();
  void Note(const StoredTenant& record);
  void TellOfDeletion(const Tenant& tenant);

  Bucket<TenantRecord> records_;
  Quotas& quotas_;
  std::map<Tenant, uint64_t> revisions_;
  uint64_t read_to_ = 0;
  Signal changed_;
  std::list<std::weak_ptr<Listener>> listeners_;
  std::optional<Nats::Subscription> notices_;
  TaskSet tasks_;
};

}  // namespace bulkhead
