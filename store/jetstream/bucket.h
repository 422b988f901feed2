// Typed records by key, in a JetStream stream that keeps each key's last value.
//
// The first write makes the stream, so a bucket that is never used costs nothing.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/async/combinators.h"
#include "base/async/sync.h"
#include "store/jetstream/format_version.h"
#include "store/jetstream/jetstream.h"

namespace bulkhead {

template <class T>
struct Versioned {
  const T* operator->() const { return &value; }

  T value;
  uint64_t revision = 0;
};

// The bytes beneath a Bucket. Keys are NATS subject tokens; see names.h.
class RawBucket {
 public:
  // Records that have not been written for `max_age` vanish, unless it is zero.
  RawBucket(JetStream& jetstream, const std::string& name, Duration max_age = {})
      : jetstream_(jetstream), name_(name), stream_("bulkhead_" + name), max_age_(max_age) {}

  // As JetStream's. Only these change the settings of a stream that exists.
  Task<> Ensure() { co_await jetstream_.Ensure(Spec()); }
  Task<> EnsureIfPresent() { co_await jetstream_.EnsureIfPresent(Spec()); }
  Task<std::vector<std::string>> Keys();
  // Removes a record, unless it has been written again since.
  Task<> Erase(uint64_t revision, JetStream::Removal how = JetStream::Removal::kQuick) {
    return jetstream_.Remove(stream_, revision, how);
  }
  Task<StreamState> State() { return jetstream_.State(stream_); }

 protected:
  Task<std::optional<StoredMessage>> Read(const std::string& key);
  Task<uint64_t> Write(std::string key, std::string bytes, std::optional<uint64_t> expected);
  Task<std::vector<StoredMessage>> ReadBefore(uint64_t revision, size_t limit);
  Task<std::optional<StoredMessage>> ReadAfter(const std::string& keys, uint64_t revision);
  Task<> EraseBytesIf(std::function<bool(std::string_view, std::string_view)> unwanted);
  Nats::Subscription Subscribe(const std::string& key, std::function<void(StoredMessage)> handler);

 private:
  StreamSpec Spec() const;
  std::string Subject(std::string_view key) const;
  std::string ChangeSubject(std::string_view key) const;

  JetStream& jetstream_;
  std::string name_;
  std::string stream_;
  Duration max_age_;
};

template <class T>
class Bucket : public RawBucket {
 public:
  using RawBucket::RawBucket;

  Task<std::optional<Versioned<T>>> Get(std::string key) {
    const std::optional<StoredMessage> stored = co_await Read(key);
    if (!stored) co_return std::nullopt;
    co_return Decode(*stored);
  }

  // With the revision 0 if there is none.
  Task<Versioned<T>> GetOrEmpty(std::string key) {
    co_return (co_await Get(std::move(key))).value_or(Versioned<T>());
  }

  // Returns the new revision. kConflict unless the present one is `expected`; 0 means absent.
  Task<uint64_t> Put(std::string key, const T& value, std::optional<uint64_t> expected = {}) {
    return Write(std::move(key), ToStored(value), expected);
  }

  // The same, but nothing in place of kConflict.
  Task<std::optional<uint64_t>> TryPut(std::string key, const T& value, uint64_t expected) {
    try {
      co_return co_await Put(key, value, expected);
    } catch (const Error& error) {
      if (error.code() != Code::kConflict) throw;
    }
    co_return std::nullopt;
  }

  // Stores `value` unless the key has one. Returns the one it has now.
  Task<Versioned<T>> Create(std::string key, const T& value) {
    for (;;) {
      if (const auto revision = co_await TryPut(key, value, 0)) co_return {value, *revision};
      if (auto existing = co_await Get(key)) co_return std::move(*existing);
    }
  }

  // Applies `change` by compare-and-set, starting from `known`, until it sticks or returns false.
  // Returns the record as it is then. A write whose reply was lost may have been applied, so a
  // caller that retries needs a `change` that declines its own outcome.
  Task<Versioned<T>> Update(std::string key, Versioned<T> known,
                            const std::function<bool(T&)>& change) {
    for (;;) {
      T changed = known.value;
      if (!change(changed)) co_return known;
      if (const auto revision = co_await TryPut(key, changed, known.revision)) {
        co_return {std::move(changed), *revision};
      }
      if (auto latest = co_await Get(key)) {
        known = std::move(*latest);
      } else {
        known.revision = 0;  // It expired meanwhile.
      }
    }
  }

  // Records with a lower revision, latest first.
  Task<std::vector<Versioned<T>>> Before(uint64_t revision, size_t limit) {
    std::vector<Versioned<T>> records;
    for (const StoredMessage& stored : co_await ReadBefore(revision, limit)) {
      records.push_back(Decode(stored));
    }
    co_return records;
  }

  // The earliest with a higher revision whose key matches.
  Task<std::optional<Versioned<T>>> Next(uint64_t revision, std::string keys = ">") {
    const std::optional<StoredMessage> stored = co_await ReadAfter(keys, revision);
    if (!stored) co_return std::nullopt;
    co_return Decode(*stored);
  }

  // Records with a higher revision whose keys match, earliest first. It reads on until there are no
  // more, so it includes every record that exists at the moment it ends.
  Task<std::vector<Versioned<T>>> After(uint64_t revision, std::string keys = ">") {
    std::vector<Versioned<T>> records;
    while (std::optional<Versioned<T>> record = co_await Next(revision, keys))
      revision = records.emplace_back(std::move(*record)).revision;
    co_return records;
  }

  // It reads every record. `unwanted` is given each one's key too.
  Task<> EraseIf(std::function<bool(std::string_view, const T&)> unwanted) {
    return EraseBytesIf(
        [unwanted = std::move(unwanted)](std::string_view key, std::string_view bytes) {
          return unwanted(key, FromStored<T>(bytes));
        });
  }

  // Reports later writes. Those made while NATS is out of reach are missed.
  Nats::Subscription Watch(const std::string& key, std::function<void(Versioned<T>)> handler) {
    return Subscribe(key, [handler = std::move(handler)](const StoredMessage& stored) {
      try {
        handler(Decode(stored));
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next Get reports it.
      }
    });
  }

  // Ends once the key's revision is no longer `known`, for which 0 means absent.
  // It looks only after `delay`, since most waits are over by then, and a subscription costs.
  Task<> AwaitChange(std::string key, uint64_t known, Duration delay) {
    co_await Sleep(delay);
    Event changed;
    const auto watch = Watch(key, [&](const Versioned<T>& record) {
      if (record.revision > known) changed.Set();
    });
    const auto look = [&]() -> Task<> {
      const std::optional<StoredMessage> stored = co_await Read(key);
      if ((stored ? stored->sequence : 0) != known) changed.Set();
    };
    do {
      co_await Failure(look());
    } while (!co_await Within(10s, changed.Wait()));
  }

 private:
  static Versioned<T> Decode(const StoredMessage& stored) {
    return {FromStored<T>(stored.data), stored.sequence};
  }
};

}  // namespace bulkhead
