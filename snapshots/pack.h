// A chunk is a few KiB named by their digest. A pack is many chunks, compressed, in one blob:
//
//   "BHPK" | version (4) | count (4) | count x (digest (16) | size (4)) | digest of all that | data
//
// Numbers are little-endian. A size's top bit says that the chunk is a Zstandard frame.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace bulkhead {

// BLAKE2b, 128 bits.
struct Digest {
  static Digest Of(std::string_view bytes);
  // kDataLoss unless `bytes` is 16 long.
  static Digest From(std::string_view bytes);
  std::string_view view() const { return {bytes.data(), bytes.size()}; }
  auto operator<=>(const Digest&) const = default;

  struct Hash {
    size_t operator()(const Digest& digest) const {
      return std::hash<std::string_view>()(digest.view());
    }
  };

  std::array<char, 16> bytes{};
};

struct PackEntry {
  Digest digest;
  uint32_t offset = 0;  // In the pack.
  uint32_t size = 0;
  bool compressed = false;
};

class PackBuilder {
 public:
  void Add(const Digest& digest, std::string_view chunk);
  size_t size() const { return index_.size() + data_.size(); }
  // Leaves the builder empty.
  std::string Finish();

 private:
  std::string index_;
  std::string data_;
};

// These throw kDataLoss for what is damaged.
constexpr size_t kPackPrefixBytes = 12;
size_t PackIndexBytes(std::string_view prefix);
std::vector<PackEntry> ParsePackIndex(std::string_view index);
// `stored` is the entry's bytes in the pack. What comes back has been checked against its digest.
std::string UnpackChunk(const PackEntry& entry, std::string_view stored);

}  // namespace bulkhead
