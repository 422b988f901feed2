// Writes JSON that no Protobuf message describes.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace bulkhead {

using JsonValue = nlohmann::ordered_json;

// Some clients corrupt a character that is split between two chunks, and are sent only ASCII.
enum class JsonCharset { kUtf8, kAscii };

// On one line. Strings may hold any bytes; those that are not UTF-8 become U+FFFD.
std::string WriteJson(const JsonValue& value, JsonCharset charset = JsonCharset::kUtf8);

}  // namespace bulkhead
