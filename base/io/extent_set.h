// A set of bytes of a file, which takes room by its number of runs.
#pragma once

#include <memory>
#include <vector>

#include "base/io/files.h"

namespace bulkhead {

class ExtentSet {
 public:
  ExtentSet();
  ExtentSet(ExtentSet&&) noexcept;
  ExtentSet& operator=(ExtentSet&&) noexcept;
  ~ExtentSet();

  void Add(Extent extent);
  bool Contains(Extent extent) const;
  uint64_t bytes() const;

  // These are in order, and do not touch each other.
  std::vector<Extent> extents() const;
  std::vector<Extent> Within(Extent bounds) const;

 private:
  struct Intervals;  // Boost's, whose header is slow to compile.
  std::unique_ptr<Intervals> intervals_;
};

// They are in order.
std::vector<Extent> JoinAcrossGaps(const std::vector<Extent>& extents, uint64_t widest_gap);

}  // namespace bulkhead
