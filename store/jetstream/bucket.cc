#include "store/jetstream/bucket.h"

#include "base/text/text.h"

namespace bulkhead {

std::string RawBucket::Subject(std::string_view key) const {
  return Format("_bulkhead.records.{}.{}", name_, key);
}

std::string RawBucket::ChangeSubject(std::string_view key) const {
  return Format("_bulkhead.changes.{}.{}", name_, key);
}

StreamSpec RawBucket::Spec() const {
  return {.name = stream_,
          .subjects = Subject(">"),
          .max_age = max_age_,
          .republish_to = ChangeSubject(">")};
}

Task<std::vector<std::string>> RawBucket::Keys() {
  std::vector<std::string> keys = co_await jetstream_.Subjects(stream_);
  for (std::string& key : keys) key.erase(0, Subject("").size());
  co_return keys;
}

Task<std::optional<StoredMessage>> RawBucket::Read(const std::string& key) {
  return jetstream_.Last(stream_, Subject(key));
}

Task<uint64_t> RawBucket::Write(std::string key, std::string bytes,
                                std::optional<uint64_t> expected) {
  const NatsMessage message{.subject = Subject(key), .data = std::move(bytes)};
  const auto publish = [&] {
    return expected ? jetstream_.PublishAfter(*expected, message) : jetstream_.Publish(message);
  };
  try {
    co_return co_await publish();
  } catch (const Error& error) {
    // Only a key's first value can find no stream.
    if (error.code() != Code::kUnavailable || expected.value_or(0) != 0) throw;
  }
  co_await jetstream_.Create(Spec());
  co_return co_await publish();
}

Task<std::vector<StoredMessage>> RawBucket::ReadBefore(uint64_t revision, size_t limit) {
  const StreamState state = co_await jetstream_.State(stream_);
  const uint64_t first = std::max<uint64_t>(state.first_sequence, 1);
  std::vector<StoredMessage> found;
  limit = std::min<uint64_t>(limit, state.messages);
  // Overwritten values leave gaps, so ask for many sequences at a time.
  for (uint64_t end = std::min(revision, state.last_sequence + 1);
       end > first && found.size() < limit;) {
    std::vector<std::optional<std::optional<StoredMessage>>> replies(
        std::min<uint64_t>(end - first, 64));
    std::vector<Task<>> reads;
    reads.reserve(replies.size());
    for (auto& reply : replies) reads.push_back(StoreResult(jetstream_.At(stream_, --end), reply));
    co_await All(std::move(reads));
    for (auto& reply : replies) {
      if (*reply && found.size() < limit) found.push_back(std::move(**reply));
    }
  }
  co_return found;
}

Task<std::optional<StoredMessage>> RawBucket::ReadAfter(const std::string& keys,
                                                        uint64_t revision) {
  co_return co_await jetstream_.Next(stream_, Subject(keys), revision + 1);
}

Task<> RawBucket::EraseBytesIf(std::function<bool(std::string_view, std::string_view)> unwanted) {
  return jetstream_.RemoveIf(stream_, [prefix = Subject("").size(), unwanted = std::move(unwanted)](
                                          const StoredMessage& stored) {
    return unwanted(std::string_view(stored.subject).substr(prefix), stored.data);
  });
}

Nats::Subscription RawBucket::Subscribe(const std::string& key,
                                        std::function<void(StoredMessage)> handler) {
  return jetstream_.nats().Subscribe(
      ChangeSubject(key), [handler = std::move(handler)](NatsMessage change) {
        handler({.data = std::move(change.data),
                 .sequence = ParseNumber<uint64_t>(change.headers["Nats-Sequence"]).value_or(0)});
      });
}

}  // namespace bulkhead
