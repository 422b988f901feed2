// SHA-256 of what comes in parts.
#pragma once

#include <sodium/crypto_hash_sha256.h>

#include "base/crypto.h"

namespace bulkhead {

class Sha256 {
 public:
  Sha256() { crypto_hash_sha256_init(&state_); }

  void Add(std::string_view bytes) {
    crypto_hash_sha256_update(&state_, reinterpret_cast<const uint8_t*>(bytes.data()),
                              bytes.size());
  }
  // In hexadecimal.
  std::string Finish() {
    std::string digest(crypto_hash_sha256_BYTES, '\0');
    crypto_hash_sha256_final(&state_, reinterpret_cast<uint8_t*>(digest.data()));
    return Hex(digest);
  }

 private:
  crypto_hash_sha256_state state_{};
};

}  // namespace bulkhead
