#include "gateway/secrets/masker.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace bulkhead::gateway {

std::string Masker::Feed(std::string_view bytes) {
  window_ += bytes;
  held_ += bytes;
  const size_t released = window_.size() - held_.size();
  for (const std::string& secret : secrets_) {
    for (size_t at = 0;; ++at) {
      // Unlike std::string::find, this takes linear time whatever the bytes are.
      const void* const found =
          memmem(window_.data() + at, window_.size() - at, secret.data(), secret.size());
      if (!found) break;
      at = static_cast<const char*>(found) - window_.data();
      for (size_t i = std::max(at, released); i < at + secret.size(); ++i)
        held_[i - released] = '*';
    }
  }
  window_.erase(0, window_.size() - LongestOpenEnd());
  const size_t clear = held_.size() - std::min(held_.size(), window_.size());
  std::string passed = std::exchange(held_, held_.substr(clear));
  passed.resize(clear);
  return passed;
}

std::string Masker::Finish() {
  window_.clear();
  return Release();
}

bool Masker::holds_a_trifle() const {
  const auto dwarfs_it = [&](const std::string& secret) {
    return secret.size() >= 4 * window_.size();
  };
  return !held_.empty() && window_.size() <= 3 && std::ranges::all_of(secrets_, dwarfs_it);
}

std::string Masker::Release() { return std::exchange(held_, {}); }

size_t Masker::LongestOpenEnd() const {
  const std::string_view window = window_;
  size_t longest = 0;
  for (const std::string& secret : secrets_) {
    for (size_t size = std::min(window.size(), secret.size() - 1); size > longest; --size) {
      if (secret.starts_with(window.substr(window.size() - size))) longest = size;
    }
  }
  return longest;
}

}  // namespace bulkhead::gateway
