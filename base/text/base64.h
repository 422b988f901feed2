// Base64 with padding, from libsodium.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace bulkhead {

std::string ToBase64(std::string_view bytes);
// White space is skipped.
std::optional<std::string> FromBase64(std::string_view text);

}  // namespace bulkhead
