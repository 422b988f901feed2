#include <sodium.h>

#include "base/crypto.h"

namespace bulkhead {

std::string RandomBytes(size_t count) {
  [[maybe_unused]] static const int initialized = sodium_init();
  std::string bytes(count, '\0');
  randombytes_buf(bytes.data(), bytes.size());
  return bytes;
}

}  // namespace bulkhead
