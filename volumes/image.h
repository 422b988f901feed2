// A version of a volume is an EROFS image in a page tree, which a machine reads as a drive.
//
// Only the host writes one. Nothing in it moves unless it outgrows its place, so a change stores
// few pages. All have the same size, superblock and root, so a machine that was saved with a blank
// drive can be restored with any.
//
//   block 0      a label, and the superblock     } the same for all but the label,
//   block 1      the root, which has only "files" } and so not stored
//   from 2       the inodes
//   from 20,480  what is free of those, and of the blocks. Guests have no use for this
//   from 32,768  contents, each in a run of blocks whose length is a power of two
#pragma once

#include "base/io/erofs.h"
#include "model/volume_spec.h"
#include "snapshots/pack.h"

namespace bulkhead {

constexpr int kImageOrder = 28;  // Of its blocks.
constexpr int kInodesOrder = 20;
constexpr int kReservedOrder = 15;
static_assert(kErofsBlock << kImageOrder == kVolumeDriveBytes);
constexpr uint64_t kLargestVolumeFile = kVolumeDriveBytes / 2;

constexpr uint32_t kInodeTableBlock = 2;
constexpr uint32_t kFreeSpaceBlock = 20'480;
constexpr uint32_t kTopInode = kErofsRoot + 1;  // That of "files".

// The user of the built-in templates, who owns what comes without an owner.
constexpr uint32_t kUsualOwner = 1000;

// By which a guest tells its drives apart.
inline std::string LabelOf(const ChunkRef& image) { return std::string(BytesOf(image.digest)); }

// The blocks before the inodes.
std::string ImageHead(std::string_view label);
ErofsInode RootInode();
// All that is not zeros of a drive without a volume.
std::string BlankImage();

// For the usual owner, and dated now.
ErofsInode NewInode(mode_t mode);

}  // namespace bulkhead
