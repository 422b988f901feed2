// The part of JetStream's API that Bulkhead uses, as requests that do not block the loop.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/nats.h"

namespace bulkhead {

struct StreamSpec {
  std::string name;
  std::string subjects;
  // A work queue drops what is acknowledged and refuses what is over this limit. With neither
  // limit, the stream keeps the last message of each subject.
  std::optional<uint32_t> queue_limit;
  // A log keeps every message, and drops the oldest once it is this large.
  std::optional<uint64_t> log_bytes;
  Duration max_age{};
  std::string republish_to;  // A pattern with the wildcards of `subjects`.
};

struct StreamState {
  uint64_t messages = 0;
  uint64_t first_sequence = 0;
  uint64_t last_sequence = 0;
};

struct StoredMessage {
  std::string subject;
  std::string data;
  uint64_t sequence = 0;
};

class JetStream {
 public:
  explicit JetStream(Nats& nats, uint32_t replicas = 1) : nats_(nats), replicas_(replicas) {}

  // Creates the stream, or brings its limits up to date. It adds replicas, but takes none away.
  Task<> Ensure(const StreamSpec& spec);
  Task<std::vector<std::string>> StreamsListeningOn(const std::string& subjects);
  Task<StreamState> State(const std::string& stream);
  Task<std::vector<std::string>> Subjects(const std::string& stream);

  // Ends once the message is stored, with its sequence. kExhausted if a work queue is full.
  Task<uint64_t> Publish(NatsMessage message);
  // Likewise, but kConflict unless the subject's last message has that sequence; 0 means none.
  Task<uint64_t> PublishAfter(uint64_t sequence, NatsMessage message);
  Task<std::optional<StoredMessage>> Last(const std::string& stream, const std::string& subject);
  Task<std::optional<StoredMessage>> At(const std::string& stream, uint64_t sequence);
  // The first at or after that sequence whose subject matches.
  Task<std::optional<StoredMessage>> Next(const std::string& stream, const std::string& subjects,
                                          uint64_t sequence);

  // Does nothing if the message has gone already.
  Task<> Remove(const std::string& stream, uint64_t sequence);

  // A pull consumer that the server holds in memory; after a restart it has to be made again.
  // It has as many replicas as its stream.
  Task<> EnsureConsumer(const std::string& stream, const std::string& name, Duration ack_wait);

  Nats& nats() { return nats_; }
  bool replicated() const { return replicas_ > 1; }

 private:
  Nats& nats_;
  uint32_t replicas_;
  bool before_2_10_ = true;  // The server's version, as far as is known.
};

}  // namespace bulkhead
