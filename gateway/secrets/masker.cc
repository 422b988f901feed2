#include "gateway/secrets/masker.h"

#include <algorithm>
#include <utility>

namespace bulkhead::gateway {

Masker::Search::Search(std::string text) : secret(std::move(text)), borders(secret.size() + 1) {
  for (size_t length = 2; length <= secret.size(); ++length) {
    Advance(secret[length - 1]);
    borders[length] = matched;
  }
  matched = 0;
}

void Masker::Search::Advance(char next) {
  while (matched > 0 && secret[matched] != next) matched = borders[matched];
  if (secret[matched] == next) ++matched;
}

Masker::Masker(const std::vector<std::string>& secrets)
    : searches_(secrets.begin(), secrets.end()) {}

std::string Masker::Feed(std::string_view bytes) {
  const size_t offset = held_.size();
  held_ += bytes;
  for (Search& search : searches_) {
    size_t masked_until = 0;
    for (size_t at = 0; at < bytes.size(); ++at) {
      if (search.matched == 0) at = bytes.find(search.secret[0], at);
      if (at == bytes.npos) break;
      search.Advance(bytes[at]);
      if (search.matched < search.secret.size()) continue;
      const size_t end = offset + at + 1;
      const size_t count = std::min(search.matched, end - masked_until);
      held_.replace(end - count, count, count, '*');
      masked_until = end;
      search.matched = search.borders.back();
    }
  }
  const size_t clear = held_.size() - std::min(held_.size(), LongestMatch());
  std::string passed = std::exchange(held_, held_.substr(clear));
  passed.resize(clear);
  return passed;
}

std::string Masker::Finish() {
  for (Search& search : searches_) search.matched = 0;
  return Release();
}

bool Masker::holds_short_prefix() const {
  return !held_.empty() && std::ranges::all_of(searches_, [](const Search& search) {
    return search.matched <= std::min<size_t>(3, search.secret.size() / 4);
  });
}

std::string Masker::Release() { return std::exchange(held_, {}); }

size_t Masker::LongestMatch() const {
  size_t longest = 0;
  for (const Search& search : searches_) longest = std::max(longest, search.matched);
  return longest;
}

}  // namespace bulkhead::gateway
