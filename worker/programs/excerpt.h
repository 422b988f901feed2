// How something that a guest printed begins, as text of a bounded size.
#pragma once

#include <string>

#include "base/text/utf8.h"

namespace bulkhead {

class Excerpt {
 public:
  explicit Excerpt(size_t limit) : limit_(limit) {}

  void Add(std::string_view bytes) {
    bytes_ += bytes.substr(0, limit_ - bytes_.size());
    total_ += bytes.size();
  }

  // Of all that was added.
  uint64_t size() const { return total_; }
  const std::string& bytes() const { return bytes_; }

  // Puts at most `most` bytes in `text`, and says whether that leaves anything out.
  bool CutTo(std::string& text, size_t most) const {
    const std::string whole = ToValidUtf8(total_ > limit_ ? WholeCharacters(bytes_) : bytes_);
    text = WholeCharacters(std::string_view(whole).substr(0, most));
    return total_ > limit_ || text.size() < whole.size();
  }

 private:
  const size_t limit_;
  std::string bytes_;
  uint64_t total_ = 0;
};

}  // namespace bulkhead
