// Takes messages from a work queue. Any number of processes may share a queue.
#pragma once

#include <memory>

#include "base/async/task_set.h"
#include "store/jetstream/jetstream.h"

namespace bulkhead {

class Consumer {
 public:
  // Stays ours for as long as it exists. If it is destroyed without Ack, it is delivered again.
  class Delivery {
   public:
    Delivery(Consumer& consumer, NatsMessage message);
    Delivery(const Delivery&) = delete;
    ~Delivery();

    const std::string& data() const { return message_.data; }
    // Unique to the message. The sequence alone is not: after a crash a queue can reuse it.
    const std::string& identity() const { return identity_; }
    std::string header(std::string_view name) const;
    WallTime stored_at() const { return stored_at_; }
    void Ack();
    void RetryAfter(Duration pause);

   private:
    friend class Consumer;
    void Answer(const std::string& verdict) const;

    Consumer& consumer_;
    NatsMessage message_;
    uint64_t generation_;
    std::string identity_;
    WallTime stored_at_;
  };

  Consumer(JetStream& jetstream, std::string stream);

  // Waits through any outage. A message that is still held is not returned a second time.
  // `batch_size` is how many the caller is ready to take now, which spares requests.
  Task<std::unique_ptr<Delivery>> Next(size_t batch_size = 1);

 private:
  Task<std::optional<NatsMessage>> Pull(size_t batch_size);
  Task<> KeepHeldMessages();

  JetStream& jetstream_;
  Nats& nats_;
  std::string stream_;
  std::string inbox_;
  uint64_t ensured_generation_ = 0;
  size_t requested_ = 0;
  Time pull_expires_;
  Time idle_since_;
  std::map<std::string, Delivery*> held_;
  Mailbox<NatsMessage> arrivals_;
  Nats::Subscription subscription_;
  TaskSet tasks_;
};

}  // namespace bulkhead
