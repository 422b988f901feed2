// Splitting, joining and quoting text.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace bulkhead {

std::vector<std::string_view> Split(std::string_view text, char separator);
// What comes before and after the first separator. Without one, everything is before.
std::pair<std::string_view, std::string_view> Cut(std::string_view text, char separator);
std::string_view Trim(std::string_view text);
std::string ToLower(std::string_view text);
std::string ToUpper(std::string_view text);
bool EqualsIgnoringCase(std::string_view a, std::string_view b);
std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to);

template <class Range>
std::string Join(const Range& parts, std::string_view separator) {
  std::string joined;
  bool first = true;
  for (const auto& part : parts) {
    if (!std::exchange(first, false)) joined += separator;
    joined += part;
  }
  return joined;
}

// The number that is the whole of `text`, if it fits T.
template <class T>
std::optional<T> ParseNumber(std::string_view text) {
  T value{};
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || stop != text.end()) return std::nullopt;
  return value;
}

// A JSON string of any bytes; those that are not UTF-8 become U+FFFD.
std::string JsonQuote(std::string_view text);
// Someone's text made fit for an error message: quoted, free of control characters, and short.
std::string Quote(std::string_view text);
// One word for a POSIX shell, quoted only if it must be.
std::string ShellQuote(std::string_view text);

// Cuts it to its last `size` bytes.
inline void KeepTail(std::string& text, size_t size) {
  if (text.size() > size) text.erase(0, text.size() - size);
}

}  // namespace bulkhead
