// Hands out runs of numbers whose lengths are powers of two, and joins them as they come back: a
// buddy allocator.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace bulkhead {

class FreeSpace {
 public:
  // All of 2^order numbers.
  explicit FreeSpace(int order) : free_(order + 1) { free_.back().insert(0); }

  // The first of 2^order, which is a multiple of that.
  std::optional<uint32_t> Take(size_t order);
  void Give(uint32_t first, size_t order);

  void AppendTo(std::string& bytes) const;
  // Removes what it reads from `bytes`.
  void ReadFrom(std::string_view& bytes);

 private:
  std::vector<std::set<uint32_t>> free_;  // By order.
};

}  // namespace bulkhead
