// What the gateways decided. Each tenant has a stream of its own, so none can push another's out.
#pragma once

#include "model/names.h"
#include "schemas/audit.pb.h"
#include "store/jetstream/bucket.h"

namespace bulkhead {

class AuditLogs {
 public:
  struct Query {
    std::optional<JobId> sandbox;
    bool denied_only = false;
    uint64_t from = 0;    // A page token.
    bool latest = false;  // Without one, begin about a page before the end.
  };

  AuditLogs(JetStream& jetstream, Duration retention)
      : jetstream_(jetstream), retention_(retention) {}

  Task<> EnsureIfPresent(const Tenant& tenant) {
    co_await jetstream_.EnsureIfPresent(Spec(tenant));
    co_await alerts(tenant).EnsureIfPresent();
  }

  // The events are one sandbox's. Appending the same `batch_id` again adds nothing.
  Task<> Append(const Tenant& tenant, const AuditLog& log, const std::string& batch_id);
  void Announce(const Tenant& tenant, const Alert& alert);
  // One page, oldest first. It may be empty and still have a next.
  Task<AuditLog> Read(const Tenant& tenant, const Query& query);

  // Those of the events once more, so that they can be listed.
  Bucket<AlertRecord> alerts(const Tenant& tenant) {
    return {jetstream_, "alerts_" + tenant.str(), retention_};
  }

 private:
  StreamSpec Spec(const Tenant& tenant) const;

  JetStream& jetstream_;
  Duration retention_;
};

}  // namespace bulkhead
