// Paths under path rules. The gateway forwards a path exactly as it came, so a rule can judge only
// those that every server reads the same way.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace bulkhead::egress {

// The path with its escapes decoded. Nothing if it has a dot, empty or padded segment, a
// semicolon, a backslash, a control character, an escaped slash, or an escape within an escape.
std::optional<std::string> PlainPath(std::string_view path);

// By whole segments: "/v1" covers "/v1" and "/v1/users", but not "/v1beta".
bool IsUnder(std::string_view plain_path, std::string_view prefix);

}  // namespace bulkhead::egress
