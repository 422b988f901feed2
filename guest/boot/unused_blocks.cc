#include "guest/boot/unused_blocks.h"

#include <cstring>

#include "base/bytes.h"
#include "base/io/files.h"
#include "schemas/guest.pb.h"

// The kernel's own answer, FS_IOC_GETFSMAP, leaves out the free blocks that it has set aside for
// files to come. So this reads the bitmaps, as Documentation/filesystems/ext4 describes them.
namespace bulkhead::guest {
namespace {

constexpr uint64_t kBlock = 4_KiB;

template <class T>
T FieldAt(std::string_view record, size_t offset) {
  T value{};
  std::memcpy(&value, &record.at(offset), sizeof value);
  return value;
}

struct Superblock {
  explicit Superblock(std::string_view record)
      : blocks(FieldAt<uint32_t>(record, 0x4)),
        block_size(1_KiB << FieldAt<uint32_t>(record, 0x18)),
        blocks_per_group(FieldAt<uint32_t>(record, 0x20)),
        has_meta_groups(FieldAt<uint32_t>(record, 0x60) & 0x10),
        has_clusters(FieldAt<uint32_t>(record, 0x64) & 0x200),
        descriptor_size(std::max<uint16_t>(FieldAt<uint16_t>(record, 0xFE), 32)) {}

  uint64_t blocks;
  uint64_t block_size;
  uint64_t blocks_per_group;
  bool has_meta_groups;
  bool has_clusters;
  uint64_t descriptor_size;
};

Extents UnusedIn(std::string_view bitmap, uint64_t first_block, uint64_t count) {
  const auto is_free = [&](uint64_t block) { return !(bitmap[block / 8] >> block % 8 & 1); };
  Extents unused;
  for (uint64_t block = 0; block < count; ++block) {
    const uint64_t start = block;
    while (block < count && is_free(block)) ++block;
    if (block == start) continue;
    Extents::Extent& extent = *unused.add_extents();
    extent.set_offset((first_block + start) * kBlock);
    extent.set_length((block - start) * kBlock);
  }
  return unused;
}

}  // namespace

Task<> SendUnusedBlocks(const Fd& device, MessageStream& host) {
  const Superblock disk(ReadAt(device.get(), 1_KiB, 1_KiB));
  // Only an unusual mke2fs.conf on the host brings these about.
  if (disk.block_size != kBlock || disk.has_meta_groups || disk.has_clusters) co_return;
  for (uint64_t group = 0; group * disk.blocks_per_group < disk.blocks; ++group) {
    const std::string descriptor =
        ReadAt(device.get(), kBlock + group * disk.descriptor_size, disk.descriptor_size);
    const bool never_used = FieldAt<uint16_t>(descriptor, 0x12) & 0x2;
    if (never_used) continue;
    const uint64_t first = group * disk.blocks_per_group;
    Event event;
    *event.mutable_unused() =
        UnusedIn(ReadAt(device.get(), FieldAt<uint32_t>(descriptor, 0) * kBlock, kBlock), first,
                 std::min(disk.blocks_per_group, disk.blocks - first));
    co_await host.Send(event);
  }
}

}  // namespace bulkhead::guest
