// Randomness and digests, from libsodium.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace bulkhead {

std::string RandomBytes(size_t count);
uint64_t RandomNumber();
// `count` random bytes in hexadecimal: fit for ids, passwords and file names.
std::string RandomHex(size_t count);

std::string Hex(std::string_view bytes);
std::string Sha256Hex(std::string_view bytes);
bool EqualInConstantTime(std::string_view a, std::string_view b);

}  // namespace bulkhead
