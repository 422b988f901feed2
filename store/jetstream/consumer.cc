#include "store/jetstream/consumer.h"

#include <nlohmann/json.hpp>

#include "base/async/combinators.h"
#include "base/log.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr const char* kConsumerName = "dispatchers";
constexpr Duration kAckWait = 5s;
// A request for messages dies unnoticed with the node that holds it, so one is made anew this
// often. Less so for a queue that stays idle, or a thousand of those would keep the server busy.
constexpr Duration kShortestPull = 1s;
constexpr Duration kLongestPull = 16s;

}  // namespace

Consumer::Delivery::Delivery(Consumer& consumer, NatsMessage message)
    : consumer_(consumer), message_(std::move(message)), generation_(consumer.nats_.generation()) {
  // $JS.ACK.[domain.account.]stream.consumer.deliveries.sequence.consumer_sequence.time.pending
  const auto tokens = Split(message_.reply_to, '.');
  const size_t sequence = tokens.size() > 9 ? 7 : 5;
  identity_ = Format("{}.{}", tokens.at(sequence), tokens.at(sequence + 2));
  stored_at_ = WallTime(ParseNumber<int64_t>(tokens.at(sequence + 2)).value_or(0) * 1ns);
}

Consumer::Delivery::~Delivery() {
  const auto entry = consumer_.held_.find(identity_);
  if (entry != consumer_.held_.end() && entry->second == this) consumer_.held_.erase(entry);
}

void Consumer::Delivery::Ack() { Answer("+ACK"); }

void Consumer::Delivery::RetryAfter(Duration pause) {
  Answer("-NAK " + nlohmann::json{{"delay", pause.count()}}.dump());
}

void Consumer::Delivery::Answer(const std::string& verdict) const {
  // A server that has restarted may have given this sequence to another message.
  if (generation_ != consumer_.nats_.generation()) return;
  consumer_.nats_.Publish({.subject = message_.reply_to, .data = verdict});
}

Consumer::Consumer(JetStream& jetstream, std::string stream)
    : jetstream_(jetstream),
      nats_(jetstream.nats()),
      stream_(std::move(stream)),
      inbox_(nats_.NewInbox()),
      idle_since_(Now()),
      subscription_(nats_.Subscribe(
          inbox_, [this](NatsMessage message) { arrivals_.Push(std::move(message)); })) {
  tasks_.Spawn(KeepHeldMessages());
}

Task<std::unique_ptr<Consumer::Delivery>> Consumer::Next(size_t batch_size) {
  for (;;) {
    std::optional<NatsMessage> message = co_await Pull(batch_size);
    if (!message) continue;
    auto delivery = std::make_unique<Delivery>(*this, std::move(*message));
    const auto [entry, fresh] = held_.emplace(delivery->identity(), delivery.get());
    if (fresh) co_return delivery;
    entry->second->message_.reply_to = delivery->message_.reply_to;
    entry->second->generation_ = delivery->generation_;
  }
}

Task<std::optional<NatsMessage>> Consumer::Pull(size_t batch_size) {
  co_await nats_.WaitUntilConnected();
  if (const uint64_t generation = nats_.generation(); ensured_generation_ != generation) {
    if (const auto error =
            co_await Failure(jetstream_.EnsureConsumer(stream_, kConsumerName, kAckWait))) {
      LogWarning("cannot read a queue", {{"stream", stream_}, {"error", error->what()}});
      co_await Sleep(500ms);
      co_return std::nullopt;
    }
    ensured_generation_ = generation;
    requested_ = 0;
  }
  if (arrivals_.size() == 0 && requested_ == 0) {
    const Duration lifetime = std::clamp((Now() - idle_since_) / 4, kShortestPull, kLongestPull);
    const nlohmann::json order = {{"batch", batch_size}, {"expires", lifetime.count()}};
    nats_.Publish({.subject = Format("$JS.API.CONSUMER.MSG.NEXT.{}.{}", stream_, kConsumerName),
                   .data = order.dump(),
                   .reply_to = inbox_});
    requested_ = batch_size;
    pull_expires_ = Now() + lifetime;
  }
  std::optional<NatsMessage> message;
  co_await Race(StoreResult(arrivals_.Pop(), message), nats_.WaitUntilLost(ensured_generation_),
                Sleep(std::max<Duration>(pull_expires_ - Now(), 0s) + 1s));
  const bool delivered = message && message->reply_to.starts_with("$JS.ACK.");
  requested_ = delivered && requested_ > 0 ? requested_ - 1 : 0;
  if (delivered) {
    idle_since_ = Now();
    co_return message;
  }
  if (!message || message->headers["Status"] != "408") {  // Anything but an idle queue.
    ensured_generation_ = 0;
    co_await Sleep(50ms);
  }
  co_return std::nullopt;
}

Task<> Consumer::KeepHeldMessages() {
  for (;;) {
    co_await Sleep(kAckWait / 4);
    for (const auto& [identity, delivery] : held_) delivery->Answer("+WPI");
  }
}

std::string Consumer::Delivery::header(std::string_view name) const {
  const auto found = std::ranges::find_if(
      message_.headers, [&](const auto& each) { return EqualsIgnoringCase(each.first, name); });
  return found == message_.headers.end() ? "" : found->second;
}

}  // namespace bulkhead
