// Programs print bytes and editors save text in several ways, while JSON and Protobuf strings must
// be UTF-8. These functions cross that border.
#pragma once

#include <string>
#include <string_view>

namespace bulkhead {

bool IsUtf8(std::string_view bytes);
// With U+FFFD in place of each invalid sequence.
std::string ToValidUtf8(std::string_view bytes);
// Without a last character that is cut short.
std::string_view WholeCharacters(std::string_view bytes);

// A text file's contents without a byte order mark, and converted if that mark says UTF-16.
std::string DecodeTextFile(std::string_view bytes);

}  // namespace bulkhead
