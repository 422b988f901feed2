// Overwrites secrets in a stream of bytes with asterisks, which keeps every length as it was.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::gateway {

class Masker {
 public:
  explicit Masker(const std::vector<std::string>& secrets);

  // What may be passed on. Only an end that could be the start of a secret is held back, so a
  // stream of lines is never delayed.
  std::string Feed(std::string_view bytes);
  // All that was held back, at the end of the stream.
  std::string Finish();
  std::string MaskWhole(std::string_view text) { return Feed(text).append(Finish()); }

  // A binary message may end, by chance, in the first letter or two of a secret, and its receiver
  // may be waiting for them. Should they prove to begin the secret, the rest is still masked.
  bool holds_short_prefix() const;
  std::string Release();

 private:
  // Knuth, Morris and Pratt's search: it goes on across chunks, and takes linear time even for a
  // secret and a reply that were chosen to make it slow.
  struct Search {
    explicit Search(std::string text);
    void Advance(char next);

    std::string secret;
    std::vector<size_t> borders;  // How much still matches when a match of that length fails.
    size_t matched = 0;
  };

  size_t LongestMatch() const;

  std::vector<Search> searches_;
  std::string held_;  // Not yet passed on, and masked as far as is known.
};

}  // namespace bulkhead::gateway
