// Finished jobs whose webhooks are yet to be delivered. Any gateway may take one.
#pragma once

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
  Task<> Push(const QueuedWebhook& webhook) {
    co_await jetstream_.Publish({.subject = kSubject,
                                 .data = ToStored(webhook),
                                 .headers = {{"Nats-Msg-Id", webhook.message_id()}}});
  }

 private:
  static constexpr const char* kSubject = "_bulkhead.webhooks";

  JetStream& jetstream_;
};

}  // namespace bulkhead
