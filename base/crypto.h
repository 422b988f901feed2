// Randomness and digests, from libsodium.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace bulkhead {

std::string RandomBytes(size_t count);
uint64_t RandomNumber();
// `count` random bytes in hexadecimal: fit for ids, passwords and file names.
std::string RandomHex(size_t count);

std::string Hex(std::string_view bytes);
// Nothing unless all of it is pairs of digits.
std::optional<std::string> ParseHex(std::string_view hex);
std::string Sha256Hex(std::string_view bytes);
std::string HmacSha256(std::string_view key, std::string_view text);
bool EqualInConstantTime(std::string_view a, std::string_view b);

}  // namespace bulkhead
