// The end of a stream of output, addressed by offset. A reader that lags holds up the process; with
// none, the oldest is dropped.
#pragma once

#include <algorithm>
#include <list>
#include <string>

#include "base/bytes.h"

namespace bulkhead::guest {

class Backlog {
 public:
  // How far a reader is.
  using Reader = std::list<uint64_t>::iterator;

  // It keeps at least the last `kept` bytes, and takes none past the offset `limit`.
  Backlog(size_t kept, uint64_t limit) : kept_(kept), limit_(limit) {}

  uint64_t end() const { return start_ + bytes_.size(); }
  void Append(std::string_view bytes) { bytes_ += bytes.substr(0, limit_ - end()); }

  // At the oldest byte, if `offset` is no longer kept.
  Reader Join(uint64_t offset) { return readers_.insert(readers_.end(), std::max(offset, start_)); }
  void Leave(Reader reader) { readers_.erase(reader); }
  std::string Read(Reader reader, size_t most) {
    std::string piece = bytes_.substr(*reader - start_, most);
    *reader += piece.size();
    return piece;
  }

  bool has_laggard() const {
    return std::ranges::any_of(
        readers_, [this](uint64_t offset) { return offset + std::max(kept_, 64_KiB) < end(); });
  }
  void DropOldest() {
    if (bytes_.size() <= 2 * kept_) return;
    uint64_t keep_from = end() - kept_;
    for (const uint64_t reader : readers_) keep_from = std::min(reader, keep_from);
    bytes_.erase(0, keep_from - start_);
    start_ = keep_from;
  }

 private:
  const size_t kept_;
  const uint64_t limit_;
  uint64_t start_ = 0;
  std::string bytes_;
  std::list<uint64_t> readers_;
};

}  // namespace bulkhead::guest
