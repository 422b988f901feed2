// The part of JetStream's API that Bulkhead uses, as requests that do not block the loop.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clients/nats.h"

namespace bulkhead {

struct StreamSpec {
  std::string name;
  std::string subjects;
  // A work queue drops what is acknowledged and refuses what is over this limit. With neither
  // limit, the stream keeps the last message of each subject.
  std::optional<uint32_t> queue_limit;
  // A log keeps every message, and Append drops the oldest once it is about this large. The server
  // is not told the size, since it would set that much aside for a log that may stay empty.
  std::optional<uint64_t> log_bytes;
  Duration max_age{};
  std::string republish_to;  // A pattern with the wildcards of `subjects`.
};

struct StreamState {
  uint64_t messages = 0;
  uint64_t first_sequence = 0;
  uint64_t last_sequence = 0;
  uint64_t bytes = 0;
};

// Of all streams together, for one copy of each.
struct AccountStorage {
  uint64_t bytes = 0;
  std::optional<uint64_t> limit;  // The account's. The server does not tell its own.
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
  // The same, but it creates none.
  Task<> EnsureIfPresent(const StreamSpec& spec);
  // Leaves one that exists as it is.
  Task<> Create(const StreamSpec& spec);

  // With all that it holds. Does nothing if there is none.
  Task<> Delete(const std::string& stream);
  Task<std::vector<std::string>> StreamsListeningOn(const std::string& subjects);
  // By name, without those that do not answer.
  Task<std::map<std::string, StreamState>> StatesOfStreamsListeningOn(const std::string& subjects);
  Task<AccountStorage> Storage();

  // To all reads, a stream that does not exist is empty.
  Task<StreamState> State(const std::string& stream);
  Task<std::vector<std::string>> Subjects(const std::string& stream);

  // Ends once the message is stored, with its sequence. kExhausted if a work queue is full. A full
  // disk is an outage like any other, kUnavailable, so that whoever holds a result waits it out.
  Task<uint64_t> Publish(NatsMessage message);
  // Likewise, but kConflict unless the subject's last message has that sequence; 0 means none.
  Task<uint64_t> PublishAfter(uint64_t sequence, NatsMessage message);
  // The first message makes the log.
  Task<> Append(const StreamSpec& log, NatsMessage message);
  Task<std::optional<StoredMessage>> Last(const std::string& stream, const std::string& subject);
  Task<std::optional<StoredMessage>> At(const std::string& stream, uint64_t sequence);
  // The first at or after that sequence whose subject matches.
  Task<std::optional<StoredMessage>> Next(const std::string& stream, const std::string& subjects,
                                          uint64_t sequence);

  // Does nothing if the message has gone already.
  // A shredded one is also overwritten on the server's disk.
  enum class Removal { kQuick, kShred };
  Task<> Remove(const std::string& stream, uint64_t sequence, Removal how = Removal::kQuick);

  // Reads all of the stream.
  Task<> RemoveIf(std::string stream, std::function<bool(const StoredMessage&)> unwanted);

  // A pull consumer that the server holds in memory; after a restart it has to be made again.
  // It has as many replicas as its stream.
  Task<> EnsureConsumer(const std::string& stream, const std::string& name, Duration ack_wait);

  Nats& nats() { return nats_; }
  bool replicated() const { return replicas_ > 1; }

 private:
  Nats& nats_;
  uint32_t replicas_;
  // The server takes a connection's requests in order, so a thousand would hold up all others.
  Semaphore consumer_requests_{4};
};

}  // namespace bulkhead
