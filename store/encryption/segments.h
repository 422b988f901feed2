// An encrypted blob, of which any part can be read and checked by itself:
//
//   "BHEN" | version (4) | the key's id (8) | salt (16) | segments
//
// A segment is 64 KiB and a tag. The last is shorter, if need be by being empty, so a blob cannot
// be cut short unnoticed. Its nonce is the salt and its number, and its key is derived from the
// blob's name.
#pragma once

#include "base/bytes.h"
#include "base/cipher.h"

namespace bulkhead {

class Segments {
 public:
  static constexpr size_t kHeaderBytes = 32;
  static constexpr size_t kPlainBytes = 64_KiB;
  static constexpr size_t kStoredBytes = kPlainBytes + SecretKey::kTagBytes;

  static std::string NewHeader(const SecretKey& key);
  // In hexadecimal. kDataLoss unless it is a header.
  static std::string KeyIdIn(std::string_view header);
  static uint64_t OffsetOf(uint64_t segment) { return kHeaderBytes + segment * kStoredBytes; }

  Segments(const SecretKey& key, std::string blob, std::string_view header);

  // Both take whole segments, from number `first` on, and then the last if this is the end.
  enum class Part { kMiddle, kEnd };
  std::string Encrypt(uint64_t first, std::string_view plain, Part part) const;
  // kDataLoss if it is damaged.
  std::string Decrypt(uint64_t first, std::string_view stored, Part part) const;

 private:
  std::string NonceOf(uint64_t segment) const;

  std::string blob_;
  SecretKey key_;
  std::string salt_;
};

}  // namespace bulkhead
