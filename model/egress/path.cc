#include "model/egress/path.h"

#include <algorithm>

#include "base/error.h"
#include "base/http/message.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead::egress {

std::optional<std::string> PlainPath(std::string_view path) {
  if (!path.starts_with('/') || path.find("//") != path.npos) return std::nullopt;
  std::string plain;
  try {
    plain = PercentDecode(path);
  } catch (const Error&) {
    return std::nullopt;
  }
  const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7f; };
  // Some servers take overlong UTF-8 for a dot, and some trim each segment.
  const auto is_doubtful = [](std::string_view segment) {
    return segment == "." || segment == ".." || Trim(segment) != segment;
  };
  if (plain.find_first_of(";\\%?#") != plain.npos || std::ranges::any_of(plain, is_control) ||
      std::ranges::count(plain, '/') != std::ranges::count(path, '/') || !IsUtf8(plain) ||
      std::ranges::any_of(Split(plain, '/'), is_doubtful)) {
    return std::nullopt;
  }
  return plain;
}

bool IsUnder(std::string_view plain_path, std::string_view prefix) {
  return plain_path.starts_with(prefix) &&
         (prefix.ends_with('/') || plain_path.size() == prefix.size() ||
          plain_path[prefix.size()] == '/');
}

}  // namespace bulkhead::egress
