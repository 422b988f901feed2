#include "api/nats/relay.h"

#include "api/nats/authority.h"
#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/defer.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr size_t kMostBytesOfTenant = 16_MiB;
constexpr size_t kMostBytesOfAll = 64_MiB;

class Relay {
 public:
  Relay(Store& store, Nats& clients) : store_(store), clients_(clients) {
    subscriptions_.push_back(clients.Subscribe(JobQueue::InboxSubject("*"),
                                               std::bind_front(&Relay::TakeJob, this), kApiGroup));
    const auto pass_on = [&clients](NatsMessage news) {
      clients.Publish({news.subject, std::move(news.data)});
    };
    for (const char* kind : kRelayedKinds)
      subscriptions_.push_back(
          store.nats.Subscribe(Format("bulkhead.{}.>", kind), pass_on, kApiGroup));
  }

 private:
  void TakeJob(NatsMessage message) {
    const std::string_view name = Split(message.subject, '.').back();
    if (!Tenant::IsValid(name)) return;
    const Tenant tenant(name);
    if (!message.reply_to.starts_with(InboxPrefixOf(tenant) + '.')) message.reply_to.clear();
    size_t bytes = message.data.size() + 1_KiB;
    for (const auto& [header, value] : message.headers) bytes += header.size() + value.size();
    if (!store_.quotas.IsActive(tenant)) return Refuse(message, "the tenant is not active");
    if (held_[tenant] + bytes > kMostBytesOfTenant || all_held_ + bytes > kMostBytesOfAll)
      return Refuse(message,
                    "too many jobs are on their way to the queue; wait for acknowledgements");
    held_[tenant] += bytes;
    all_held_ += bytes;
    forwarding_.Spawn(Forward(tenant, std::move(message), bytes));
  }

  Task<> Forward(Tenant tenant, NatsMessage message, size_t bytes) {
    const Defer done([&] {
      held_[tenant] -= bytes;
      all_held_ -= bytes;
    });
    // Other headers are orders to JetStream.
    std::erase_if(message.headers, [](const auto& header) {
      return header.first != "Nats-Msg-Id" && !EqualsIgnoringCase(header.first, "traceparent");
    });
    std::optional<NatsMessage> receipt;
    if (const auto error = co_await Failure(StoreResult(
            store_.nats.Request({message.subject, std::move(message.data), message.headers}),
            receipt)))
      co_return Refuse(message, error->what());
    Answer(message, std::move(receipt->data));
  }

  // As JetStream would.
  void Refuse(const NatsMessage& request, const std::string& why) {
    Answer(request, nlohmann::json{{"error", {{"code", 503}, {"description", why}}}}.dump());
  }

  void Answer(const NatsMessage& request, std::string reply) {
    if (!request.reply_to.empty()) clients_.Publish({request.reply_to, std::move(reply)});
  }

  Store& store_;
  Nats& clients_;
  std::map<Tenant, size_t> held_;
  size_t all_held_ = 0;
  std::vector<Nats::Subscription> subscriptions_;
  TaskSet forwarding_;
};

}  // namespace

Task<> RunNatsRelay(Store& store, Nats& clients) {
  Relay relay(store, clients);
  co_await Forever();
}

}  // namespace bulkhead
