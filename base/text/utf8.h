// Programs print bytes, while JSON and Protobuf strings must be UTF-8. These functions cross that
// border.
#pragma once

#include <string>
#include <string_view>

namespace bulkhead {

bool IsUtf8(std::string_view bytes);
// With U+FFFD in place of each invalid sequence.
std::string ToValidUtf8(std::string_view bytes);
// Without a last character that is cut short.
std::string_view WholeCharacters(std::string_view bytes);

}  // namespace bulkhead
