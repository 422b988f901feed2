// Writes the metadata of an EROFS image, in the one form that both Linux and gVisor read and map:
// every file in whole blocks, with no compression and no extended attributes.
//
// mkfs.erofs cannot do this in a guest whose image lacks it, nor keep a file's blocks in place from
// one version of an image to the next.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace bulkhead {

constexpr uint64_t kErofsBlock = 4_KiB;

constexpr uint64_t ErofsBlocksFor(uint64_t bytes) {
  return (bytes + kErofsBlock - 1) / kErofsBlock;
}

struct ErofsEntry {
  std::string name;
  struct stat status{};      // Files that have several links and the same number are one file.
  uint32_t first_block = 0;  // Of a regular file, whose contents the caller puts there.
  std::string target;        // Of a symbolic link.
  std::vector<ErofsEntry> children;
};

struct ErofsMetadata {
  std::string head;  // The image's first block.
  std::string tail;  // Its last blocks.
};

// The tail begins at `tail_block`. `uuid` has 16 bytes.
ErofsMetadata DescribeErofs(const ErofsEntry& root, uint32_t tail_block, std::string_view uuid);

}  // namespace bulkhead
