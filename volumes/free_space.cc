#include "volumes/free_space.h"

#include "base/bytes.h"

namespace bulkhead {

std::optional<uint32_t> FreeSpace::Take(size_t order) {
  if (order >= free_.size()) return std::nullopt;
  if (!free_[order].empty()) return free_[order].extract(free_[order].begin()).value();
  const std::optional<uint32_t> pair = Take(order + 1);
  if (pair) free_[order].insert(*pair + (1U << order));
  return pair;
}

void FreeSpace::Give(uint32_t first, size_t order) {
  for (; free_[order].erase(first ^ (1U << order)) > 0; ++order) first &= ~(1U << order);
  free_[order].insert(first);
}

void FreeSpace::AppendTo(std::string& bytes) const {
  for (const std::set<uint32_t>& runs : free_) {
    AppendLittleEndian(bytes, static_cast<uint32_t>(runs.size()));
    for (const uint32_t first : runs) AppendLittleEndian(bytes, first);
  }
}

void FreeSpace::ReadFrom(std::string_view& bytes) {
  const auto next = [&] {
    return ReadLittleEndian<uint32_t>(std::exchange(bytes, bytes.substr(4)));
  };
  for (std::set<uint32_t>& runs : free_) {
    runs.clear();
    for (uint32_t count = next(); count > 0; --count) runs.insert(runs.end(), next());
  }
}

}  // namespace bulkhead
