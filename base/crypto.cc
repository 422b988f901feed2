#include "base/crypto.h"

#include <sodium.h>

#include "base/bytes.h"

namespace bulkhead {
namespace {

const unsigned char* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace

uint64_t RandomNumber() { return ReadLittleEndian<uint64_t>(RandomBytes(8)); }

std::string RandomHex(size_t count) { return Hex(RandomBytes(count)); }

std::string Hex(std::string_view bytes) {
  std::string hex(bytes.size() * 2, '\0');
  sodium_bin2hex(hex.data(), hex.size() + 1, Unsigned(bytes), bytes.size());
  return hex;
}

std::optional<std::string> ParseHex(std::string_view hex) {
  std::string bytes(hex.size() / 2, '\0');
  const int failed = sodium_hex2bin(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(),
                                    hex.data(), hex.size(), nullptr, nullptr, nullptr);
  return failed ? std::nullopt : std::optional(std::move(bytes));
}

std::string Sha256Hex(std::string_view bytes) {
  std::string digest(crypto_hash_sha256_BYTES, '\0');
  crypto_hash_sha256(reinterpret_cast<unsigned char*>(digest.data()), Unsigned(bytes),
                     bytes.size());
  return Hex(digest);
}

std::string HmacSha256(std::string_view key, std::string_view text) {
  std::string code(crypto_auth_hmacsha256_BYTES, '\0');
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, Unsigned(key), key.size());
  crypto_auth_hmacsha256_update(&state, Unsigned(text), text.size());
  crypto_auth_hmacsha256_final(&state, reinterpret_cast<uint8_t*>(code.data()));
  return code;
}

bool EqualInConstantTime(std::string_view a, std::string_view b) {
  return a.size() == b.size() && sodium_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace bulkhead
