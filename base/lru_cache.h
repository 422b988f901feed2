// A map of bounded weight, from which what was used longest ago goes first.
#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <unordered_map>

namespace bulkhead {

template <class Key, class Value, class Hash = std::hash<Key>>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  // Null if there is none. It is good until the next Put.
  const Value* Find(const Key& key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return &found->second->value;
  }

  void Put(const Key& key, Value value, size_t weight = 1) {
    if (const auto found = index_.find(key); found != index_.end()) Remove(found->second);
    index_[key] = entries_.insert(entries_.end(), {key, std::move(value), weight});
    for (weight_ += weight; weight_ > capacity_;) Remove(entries_.begin());
  }

  // It looks at every entry.
  void EraseIf(const std::function<bool(const Key&, const Value&)>& unwanted) {
    for (auto next = entries_.begin(); next != entries_.end();) {
      if (const Position entry = next++; unwanted(entry->key, entry->value)) Remove(entry);
    }
  }

 private:
  struct Entry {
    Key key;
    Value value;
    size_t weight;
  };
  using Position = std::list<Entry>::iterator;

  void Remove(Position entry) {
    weight_ -= entry->weight;
    index_.erase(entry->key);
    entries_.erase(entry);
  }

  size_t capacity_;
  size_t weight_ = 0;
  std::list<Entry> entries_;
  std::unordered_map<Key, Position, Hash> index_;
};

}  // namespace bulkhead
