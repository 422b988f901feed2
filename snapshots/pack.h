// A chunk is a few KiB. A pack is many chunks in one blob:
//
//   "BHPK" | version (4) | chunks
//
// Each chunk is encrypted by itself, with its place as the nonce. Inside, a byte says whether the
// rest is a Zstandard frame. A pack has no index: whatever refers to a chunk says where it is.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/cipher.h"
#include "base/clock.h"
#include "base/error.h"

namespace bulkhead {

// BLAKE2b, 128 bits.
struct Digest {
  static Digest Of(std::string_view bytes);
  bool operator==(const Digest&) const = default;

  std::array<char, 16> bytes{};
};

struct PackId {
  // From a blob's name, whatever follows a dot.
  static std::optional<PackId> Parse(std::string_view name);
  std::string name() const;
  auto operator<=>(const PackId&) const = default;

  uint64_t commit = 0;  // The revision of the pending record under which it was written.
  uint32_t family = 0;  // The same for a sandbox, its forks and their forks.
  uint32_t number = 0;
};

struct ChunkRef {
  explicit operator bool() const { return size > 0; }
  bool operator==(const ChunkRef&) const = default;

  Digest digest;
  PackId pack;
  uint32_t offset = 0;
  uint32_t size = 0;  // As stored.
};

// These three are stored as they lie in memory.
template <class T>
concept Plain =
    std::has_unique_object_representations_v<T> && std::endian::native == std::endian::little;

template <Plain T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// No bytes are the null value. kDataLoss for any other wrong length.
template <Plain T>
T FromBytes(std::string_view bytes) {
  T value;
  if (!bytes.empty() && bytes.size() != sizeof value)
    Fail(Code::kDataLoss, "a snapshot is malformed");
  bytes.copy(reinterpret_cast<char*>(&value), bytes.size());
  return value;
}

struct BytewiseHash {
  template <Plain T>
  size_t operator()(const T& value) const {
    return std::hash<std::string_view>()(BytesOf(value));
  }
};

class PackBuilder {
 public:
  static constexpr size_t kHeaderBytes = 8;

  PackBuilder(const SecretKey& key, PackId id);

  // Compresses it if that gains anything.
  static std::string Encode(std::string_view chunk);
  ChunkRef Add(const Digest& digest, std::string_view encoded);
  const PackId& id() const { return id_; }
  size_t size() const { return bytes_.size(); }
  Duration time_encrypting() const { return time_encrypting_; }
  std::string Finish() && { return std::move(bytes_); }

 private:
  SecretKey key_;
  PackId id_;
  std::string bytes_;
  Duration time_encrypting_{};
};

// `stored` is its bytes in the pack. Nothing if they are damaged.
std::optional<std::string> UnpackChunk(const SecretKey& key, const ChunkRef& chunk,
                                       std::string_view stored);
// Nothing unless it is one Zstandard frame, of a size that a chunk can have.
std::optional<std::string> DecompressChunk(std::string_view frame);
uint64_t ChecksumOf(std::string_view pack);

}  // namespace bulkhead
