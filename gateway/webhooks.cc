#include "gateway/webhooks.h"

#include "base/async/offload.h"
#include "base/defer.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/text/text.h"
#include "gateway/http/http1.h"
#include "model/egress/webhook_url.h"
#include "schemas/webhook_event.pb.h"
#include "store/jetstream/consumer.h"

namespace bulkhead::gateway {
namespace {

constexpr Duration kAttemptTimeout = 20s;
constexpr Duration kLongestPause = 1h;
constexpr Duration kGiveUpAfter = 24h;
constexpr size_t kMaxDeliveries = 64;
constexpr size_t kMaxDeliveriesPerTenant = 8;
constexpr size_t kMaxPostedOutput = 1_MiB;

Task<std::string> EventJson(Batches& batches, const BatchKey& key) {
  BatchEvent event;
  event.set_type("batch.finished");
  *event.mutable_data() = (co_await batches.Get(key))->batch();
  *event.mutable_timestamp() = event.data().finished_at();
  co_return ToJson(event);
}

Task<std::string> EventJson(Jobs& jobs, const JobKey& key) {
  const StoredJob stored = co_await jobs.Get(key);
  Job job = WithoutOutput(stored->job());
  if (stored->result_bytes() <= kMaxPostedOutput) job = co_await jobs.LoadJob(stored.value);
  JobEvent event;
  event.set_type("job.finished");
  *event.mutable_timestamp() = job.finished_at();
  *event.mutable_data() = std::move(job);
  const size_t size = event.ByteSizeLong();
  co_return co_await OffloadIfLarge(size, [event = std::move(event)] { return ToJson(event); });
}

const std::string& SubjectOf(const QueuedWebhook& queued) {
  return queued.batch_id().empty() ? queued.job_id() : queued.batch_id();
}

Policy PolicyForWebhook(const Destination& to, const std::string& tenant,
                        const Config::Gateway& config) {
  Egress just_there;
  EgressRule& rule = *just_there.add_allow();
  rule.set_host(to.host.text());
  rule.add_ports(to.port);
  Policy policy = egress::MakePolicy(just_there, tenant, config);
  policy.own.allow[0].name = "webhook";
  return policy;
}

// One attempt at one webhook.
class WebhookAttempt {
 public:
  WebhookAttempt(const Services& services, Store& store, const QueuedWebhook& queued)
      : store_(store),
        queued_(queued),
        url_(egress::WebhookUrl::Parse(queued.webhook().url())),
        context_(services, {queued.tenant(), SubjectOf(queued)},
                 PolicyForWebhook(url_.to, queued.tenant(), services.config), {}) {}

  Task<std::optional<Refusal>> Run() {
    std::optional<Refusal> refusal;
    {
      Event never;
      Flow flow(context_.enforcer, url_.to, never);
      const Defer leave_no_trace([&] {
        if (store_.tenants.IsBeingDeleted(Tenant(queued_.tenant()))) flow.SkipAudit();
      });
      refusal = co_await Refused(WithDeadline(kAttemptTimeout, "the webhook", Post(flow)));
      if (refusal) flow.Deny(*refusal);
    }
    co_await context_.enforcer.audit().Flush();
    co_return refusal;
  }

 private:
  Task<> Post(Flow& flow) {
    flow.AdmitRequest({"POST", std::string(Cut(url_.target, '?').first)});
    const Tenant tenant(queued_.tenant());
    const std::string body =
        queued_.batch_id().empty()
            ? co_await EventJson(store_.jobs, {tenant, JobId(queued_.job_id())})
            : co_await EventJson(store_.batches, {tenant, BatchId(queued_.batch_id())});
    const RequestHead head = co_await SignedHead(body);
    const std::unique_ptr<Upstream> upstream = co_await context_.services.dialer.Dial(
        url_.to, url_.tls ? std::optional(Alpn::kHttp1) : std::nullopt,
        [&](const Route& route) { flow.AdmitRoute(route); });
    flow.CountSent(body.size());
    Http1Client client(upstream->stream());
    co_await client.Send(head, /*with_body=*/true);
    co_await client.bodies().Write(body);
    const int status = (co_await client.Receive()).status;
    flow.NoteStatus(status);
    if (status / 100 != 2) Fail(Code::kUnavailable, "the webhook answered {}", status);
  }

  Task<RequestHead> SignedHead(const std::string& body) {
    const std::string& name = queued_.webhook().secret();
    const auto secret = co_await context_.keyring.Get(name, url_.to.host);
    if (!secret->signs_webhooks()) {
      Refuse(AuditEvent::SECRET_UNAVAILABLE, "the secret {} does not sign webhooks", Quote(name));
    }
    const std::string now = std::to_string(WallNow().time_since_epoch() / 1s);
    const std::string& id = queued_.message_id();
    co_return RequestHead{
        "POST",
        url_.target,
        {{{"Host", url_.to.ToString(url_.tls ? 443 : 80)},
          {"User-Agent", "Bulkhead"},
          {"Content-Type", "application/json"},
          {"Content-Length", std::to_string(body.size())},
          {"webhook-id", id},
          {"webhook-timestamp", now},
          {"webhook-signature", secret->Sign(Format("{}.{}.{}", id, now, body))}}}};
  }

  Store& store_;
  const QueuedWebhook& queued_;
  const egress::WebhookUrl url_;
  SandboxContext context_;
};

class WebhookSender {
 public:
  WebhookSender(const Services& services, Store& store) : services_(services), store_(store) {}

  Task<> Run() {
    Consumer queue(store_.jetstream, WebhookQueue::kStream);
    TaskSet deliveries;
    for (;;) {
      co_await deliveries.Join(kMaxDeliveries - 1);
      deliveries.Spawn(Deliver(co_await queue.Next()));
    }
  }

 private:
  Task<> Deliver(std::unique_ptr<Consumer::Delivery> delivery) {
    const auto queued = FromStored<QueuedWebhook>(delivery->data());
    size_t& busy = busy_[queued.tenant()];
    if (busy == kMaxDeliveriesPerTenant) co_return delivery->RetryAfter(1s);
    ++busy;
    const Defer done([&] { --busy; });

    WebhookAttempt attempt(services_, store_, queued);
    std::optional<Refusal> refusal;
    const auto post = [&]() -> Task<> { refusal = co_await attempt.Run(); };
    if (co_await Race(store_.tenants.AwaitDeletion(Tenant(queued.tenant())), post()) == 0)
      co_return delivery->Ack();
    const Duration age = WallNow() - delivery->stored_at();
    const bool may_pass = refusal && (refusal->reason() == AuditEvent::FAILED ||
                                      refusal->reason() == AuditEvent::SECRET_UNAVAILABLE);
    if (may_pass && age < kGiveUpAfter) {
      attempts_.Add({{"result", "retry"}});
      // Waiting as long again as it has waited so far doubles the pause, with no count to keep.
      const Duration least = services_.config.webhook_retry_ms() * 1ms;
      co_return delivery->RetryAfter(std::max(least, std::min(age, kLongestPause)));
    }
    attempts_.Add({{"result", refusal ? "abandoned" : "delivered"}});
    delivery->Ack();
    if (!refusal) co_return;
    LogWarning(
        "gave up a webhook",
        {{"tenant", queued.tenant()}, {"of", SubjectOf(queued)}, {"error", refusal->what()}});
  }

  Services services_;
  Store& store_;
  std::map<std::string, size_t> busy_;
  Counter attempts_{"bulkhead_webhook_attempts_total", "Attempts to deliver webhooks."};
};

}  // namespace

Task<> DeliverWebhooks(Services services, Store& store) {
  WebhookSender sender(services, store);
  co_await sender.Run();
}

}  // namespace bulkhead::gateway
