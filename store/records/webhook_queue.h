// Finished jobs and batches whose webhooks are yet to be delivered. Any gateway may take one.
#pragma once

#include "base/crypto.h"
#include "base/text/format.h"
#include "model/names.h"
#include "schemas/store.pb.h"
#include "store/jetstream/format_version.h"
#include "store/jetstream/jetstream.h"

namespace bulkhead {

class WebhookQueue {
 public:
  static constexpr const char* kStream = "bulkhead_webhooks";

  explicit WebhookQueue(JetStream& jetstream) : jetstream_(jetstream) {}

  Task<> Ensure() {
    co_await jetstream_.Ensure({.name = kStream, .subjects = kSubject, .queue_limit = 1'000'000});
  }
  // `submission` is that of the job or the batch.
  Task<> Push(Tenant tenant, uint64_t submission, QueuedWebhook webhook) {
    const std::string identity =
        Format("{} {}{} {}", tenant.str(), webhook.job_id(),
               webhook.batch_id().empty() ? "" : "batch " + webhook.batch_id(), submission);
    webhook.set_tenant(tenant.str());
    webhook.set_message_id("msg_" + Sha256Hex(identity).substr(0, 32));
    co_await jetstream_.Publish({.subject = kSubject,
                                 .data = ToStored(webhook),
                                 .headers = {{"Nats-Msg-Id", webhook.message_id()}}});
  }

  Task<> EraseAllOf(const Tenant& tenant) {
    return jetstream_.RemoveIf(kStream, [tenant](const StoredMessage& stored) {
      return FromStored<QueuedWebhook>(stored.data).tenant() == tenant.str();
    });
  }

 private:
  static constexpr const char* kSubject = "_bulkhead.webhooks";

  JetStream& jetstream_;
};

}  // namespace bulkhead
