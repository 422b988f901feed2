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

std::string Sha256Hex(std::string_view bytes) {
  std::string digest(crypto_hash_sha256_BYTES, '\0');
  crypto_hash_sha256(reinterpret_cast<unsigned char*>(digest.data()), Unsigned(bytes),
                     bytes.size());
  return Hex(digest);
}

bool EqualInConstantTime(std::string_view a, std::string_view b) {
  return a.size() == b.size() && sodium_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace bulkhead
