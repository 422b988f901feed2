// A JetStream stream in memory, with the one consumer that a work queue has.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "tests/simulation/world/nats_server.h"

namespace bulkhead::simulation {

class StoredStream {
 public:
  struct Settings {
    std::string name;
    std::string subjects;
    bool last_per_subject = false;
    std::optional<size_t> queue_limit;
    Duration max_age{};
    std::string republish_to;  // Like `subjects`, it ends in `>`.
  };
  struct Entry {
    std::string subject;
    std::string data;
    WallTime stored_at;
  };
  using Entries = std::map<uint64_t, Entry>;  // By sequence.

  explicit StoredStream(NatsServer& server) : server_(server) {}

  // These three leave out what has grown too old.
  const Entries& entries();
  // 0 if the subject has no message.
  uint64_t LastOf(const std::string& subject);
  bool full();

  uint64_t last_sequence() const { return last_sequence_; }
  uint64_t Append(const NatsMessage& message);
  bool Erase(uint64_t sequence);

  void EnsureConsumer(Duration ack_wait);
  void ForgetConsumer() { consumer_.reset(); }
  // False if there is no consumer.
  bool Pull(const std::string& inbox, size_t batch, Duration lifetime);
  void Acknowledge(uint64_t sequence);
  // After `pause`, or else after the consumer's wait for an acknowledgement.
  void RedeliverLater(uint64_t sequence, std::optional<Duration> pause);

  Settings settings;

 private:
  struct Order {
    std::string inbox;
    size_t wanted;
    Time ends;
  };
  struct Consumer {
    Duration ack_wait;
    uint64_t delivered_through = 0;
    std::map<uint64_t, Time> unacknowledged;  // With when each is due again.
    std::deque<Order> orders;
  };

  void Serve();
  void ServeAt(Time time);
  std::optional<uint64_t> NextToDeliver() const;

  NatsServer& server_;
  Entries entries_;
  std::map<std::string, uint64_t> last_of_;
  uint64_t last_sequence_ = 0;
  std::optional<Consumer> consumer_;
};

}  // namespace bulkhead::simulation
