#include "base/text/base64.h"

#include <sodium.h>

namespace bulkhead {

std::string ToBase64(std::string_view bytes) {
  constexpr int kVariant = sodium_base64_VARIANT_ORIGINAL;
  std::string text(sodium_base64_encoded_len(bytes.size(), kVariant) - 1, '\0');
  sodium_bin2base64(text.data(), text.size() + 1,
                    reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), kVariant);
  return text;
}

std::optional<std::string> FromBase64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  size_t size = 0;
  if (!text.empty() &&
      sodium_base642bin(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), text.data(),
                        text.size(), " \t\r\n", &size, nullptr, sodium_base64_VARIANT_ORIGINAL)) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace bulkhead
