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

// Inodes lie in one table, by their numbers. Programs take the number 0 for a deleted entry.
constexpr uint32_t kErofsRoot = 1;
constexpr size_t kErofsInodeBytes = 64;

struct ErofsInode {
  static ErofsInode Decode(std::string_view bytes);
  std::string Encode() const;

  uint32_t number = 0;
  uint16_t mode = 0;
  uint64_t size = 0;
  uint32_t place = 0;  // Its first block, or the number of its device.
  uint32_t uid = 0;
  uint32_t gid = 0;
  timespec modified{};
  uint32_t links = 0;
  uint64_t stamp = 0;  // Ours. It lies where EROFS has nothing.
};

struct ErofsDirent {
  static uint8_t TypeOf(mode_t mode);

  std::string_view name;
  uint32_t inode;
  uint8_t type;
};

// The contents of a folder, with "." and "..".
std::string EncodeErofsFolder(std::vector<ErofsDirent> dirents);
std::vector<ErofsDirent> DecodeErofsFolder(std::string_view bytes);

// An image's first block, of which EROFS leaves the first KiB unused. `uuid` has 16 bytes.
std::string EncodeErofsHead(uint64_t inodes, uint32_t blocks, uint32_t table_block,
                            std::string_view uuid);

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

// Of a whole tree. The tail begins at `tail_block`.
ErofsMetadata DescribeErofs(const ErofsEntry& root, uint32_t tail_block, std::string_view uuid);

}  // namespace bulkhead
