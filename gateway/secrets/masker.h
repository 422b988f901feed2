// Overwrites secrets in a stream of bytes with asterisks, which keeps every length as it was.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::gateway {

class Masker {
 public:
  explicit Masker(std::vector<std::string> secrets) : secrets_(std::move(secrets)) {}

  // What may be passed on. Only an end that could be the start of a secret is held back, so a
  // stream of lines is never delayed.
  std::string Feed(std::string_view bytes);
  // All that was held back, at the end of the stream.
  std::string Finish();
  std::string MaskWhole(std::string_view text) { return Feed(text).append(Finish()); }

  // A binary message may end, by chance, in the first letter or two of a secret, and its receiver
  // may be waiting for them. Should they prove to begin the secret, the rest is still masked.
  bool holds_a_trifle() const;
  std::string Release();

 private:
  size_t LongestOpenEnd() const;

  std::vector<std::string> secrets_;
  std::string window_;  // The end of the stream, as it came, from where a secret may begin.
  std::string held_;    // The end of that which has not been passed on, masked as far as is known.
};

}  // namespace bulkhead::gateway
