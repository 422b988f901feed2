#include "tests/simulation/world/stored_stream.h"

#include "tests/simulation/world/world.h"

namespace bulkhead::simulation {

const StoredStream::Entries& StoredStream::entries() {
  while (settings.max_age > 0s && !entries_.empty() &&
         WallNow() - entries_.begin()->second.stored_at >= settings.max_age)
    Erase(entries_.begin()->first);
  return entries_;
}

uint64_t StoredStream::LastOf(const std::string& subject) {
  entries();
  const auto found = last_of_.find(subject);
  return found == last_of_.end() ? 0 : found->second;
}

bool StoredStream::full() { return entries().size() >= settings.queue_limit.value_or(SIZE_MAX); }

uint64_t StoredStream::Append(const NatsMessage& message) {
  if (settings.last_per_subject) Erase(LastOf(message.subject));
  const uint64_t sequence = last_of_[message.subject] = ++last_sequence_;
  entries_[sequence] = {message.subject, message.data, WallNow()};
  if (const std::string& target = settings.republish_to; !target.empty()) {
    const std::string subject =
        target.substr(0, target.size() - 1) + message.subject.substr(settings.subjects.size() - 1);
    server_.Route(subject, {subject, message.data, {{"Nats-Sequence", std::to_string(sequence)}}});
  }
  Serve();
  return sequence;
}

bool StoredStream::Erase(uint64_t sequence) {
  const auto erased = entries_.extract(sequence);
  if (!erased) return false;
  if (const auto last = last_of_.find(erased.mapped().subject);
      last != last_of_.end() && last->second == sequence)
    last_of_.erase(last);
  if (consumer_) consumer_->unacknowledged.erase(sequence);
  return true;
}

void StoredStream::EnsureConsumer(Duration ack_wait) {
  if (!consumer_) consumer_ = Consumer{ack_wait};
}

bool StoredStream::Pull(const std::string& inbox, size_t batch, Duration lifetime) {
  if (!consumer_) return false;
  consumer_->orders.push_back({inbox, batch, Now() + lifetime});
  ServeAt(Now() + lifetime);
  Serve();
  return true;
}

void StoredStream::Acknowledge(uint64_t sequence) {
  if (consumer_ && consumer_->unacknowledged.contains(sequence)) Erase(sequence);
}

void StoredStream::RedeliverLater(uint64_t sequence, std::optional<Duration> pause) {
  if (!consumer_ || !consumer_->unacknowledged.contains(sequence)) return;
  ServeAt(consumer_->unacknowledged[sequence] = Now() + pause.value_or(consumer_->ack_wait));
}

void StoredStream::ServeAt(Time time) {
  TheWorld().clock.At(time, [this] { Serve(); });
}

void StoredStream::Serve() {
  if (!consumer_) return;
  std::deque<Order>& orders = consumer_->orders;
  std::erase_if(orders, [this](const Order& order) {
    if (Now() < order.ends) return false;
    server_.Route(order.inbox, {.subject = order.inbox, .headers = {{"Status", "408"}}});
    return true;
  });
  for (std::optional<uint64_t> next; !orders.empty() && (next = NextToDeliver());) {
    Order order = std::move(orders.front());
    orders.pop_front();
    const Entry& entry = entries_.at(*next);
    const std::string receipt = Format("$JS.ACK.{}.consumer.1.{}.1.{}.0", settings.name, *next,
                                       entry.stored_at.time_since_epoch() / 1ns);
    if (!server_.Route(order.inbox, {entry.subject, entry.data, {}, receipt})) continue;
    consumer_->delivered_through = std::max(consumer_->delivered_through, *next);
    ServeAt(consumer_->unacknowledged[*next] = Now() + consumer_->ack_wait);
    if (--order.wanted > 0) orders.push_back(std::move(order));
  }
}

std::optional<uint64_t> StoredStream::NextToDeliver() const {
  for (const auto& [sequence, due] : consumer_->unacknowledged) {
    if (due <= Now()) return sequence;
  }
  const auto fresh = entries_.upper_bound(consumer_->delivered_through);
  return fresh == entries_.end() ? std::nullopt : std::optional(fresh->first);
}

}  // namespace bulkhead::simulation
