// Who changed what. Each tenant has a log of its own, so none can push another's out.
#pragma once

#include "model/names.h"
#include "schemas/tenant_store.pb.h"
#include "store/jetstream/jetstream.h"

namespace bulkhead {

class ActivityLogs {
 public:
  struct Query {
    std::optional<std::string> key_id;
    size_t limit = 0;
    uint64_t before = UINT64_MAX;  // From an earlier page's token.
  };

  explicit ActivityLogs(JetStream& jetstream) : jetstream_(jetstream) {}

  Task<> EnsureIfPresent(const Tenant& tenant) {
    co_await jetstream_.EnsureIfPresent(Spec(tenant));
  }
  // Appending the same `id` again adds nothing.
  Task<> Append(const Tenant& tenant, const ActivityEvent& event, const std::string& id);
  // One page. It may be empty and still have a next.
  Task<ActivityLog> Read(const Tenant& tenant, const Query& query);

 private:
  static StreamSpec Spec(const Tenant& tenant);

  JetStream& jetstream_;
};

}  // namespace bulkhead
