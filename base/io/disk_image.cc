#include "base/io/disk_image.h"

#include <fcntl.h>
#include <sodium.h>

#include "base/bytes.h"
#include "base/crypto.h"
#include "base/text/format.h"

namespace bulkhead {

std::string DiskFingerprint(const Path& image) {
  return Sha256Hex(ReadAt(OpenFile(image, O_RDONLY).get(), 0, 4_KiB));
}

std::string DiskDigest(const Path& image) {
  constexpr uint64_t kBlock = 64_KiB;
  std::string digest(crypto_generichash_BYTES, '\0');
  crypto_generichash_state state;
  crypto_generichash_init(&state, nullptr, 0, digest.size());
  const auto add = [&](std::string_view bytes) {
    crypto_generichash_update(&state, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  };
  add(Format("{};", std::filesystem::file_size(image)));
  const Fd file = OpenFile(image, O_RDONLY);

  uint64_t offset = 0;
  for (const Extent& extent : DataExtents(file.get())) {
    offset = std::max(offset, extent.offset / kBlock * kBlock);
    for (; offset < extent.offset + extent.length; offset += kBlock) {
      const std::string block = ReadAt(file.get(), offset, kBlock);
      if (IsZeros(block)) continue;
      add(Format("{}:", offset));
      add(block);
    }
  }
  crypto_generichash_final(&state, reinterpret_cast<uint8_t*>(digest.data()), digest.size());
  return Hex(digest);
}

}  // namespace bulkhead
