// Reads files by the page, while programs may change or remove them.
#pragma once

#include "base/bytes.h"
#include "base/io/files.h"

namespace bulkhead::guest {

constexpr size_t kBytesReadAtOnce = 256_KiB;

// None unless it is a regular file.
Fd OpenIfThere(const Path& path);
// The first from `offset` on that is no hole.
uint64_t NextPage(const Fd& file, uint64_t offset);

// Tells a change that did not date its file. Holes count as zeros.
class ContentsDigest {
 public:
  // Of a file that is not there, it is that of an empty one.
  static ContentsDigest Of(const Path& path, uint64_t size);

  // From the start of a page on.
  void Add(uint64_t offset, std::string_view bytes);
  size_t value() const { return sum_; }
  bool operator==(const ContentsDigest&) const = default;

 private:
  size_t sum_ = 0;
};

}  // namespace bulkhead::guest
