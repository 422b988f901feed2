#include "volumes/image.h"

#include "base/clock.h"
#include "model/volume_spec.h"

namespace bulkhead {
namespace {

std::string RootFolder() {
  const uint8_t folder = ErofsDirent::TypeOf(S_IFDIR);
  return EncodeErofsFolder(
      {{".", kErofsRoot, folder}, {"..", kErofsRoot, folder}, {kVolumeFiles, kTopInode, folder}});
}

}  // namespace

std::string ImageHead(std::string_view label) {
  std::string head =
      EncodeErofsHead(1 << kInodesOrder, 1 << kImageOrder, kInodeTableBlock, "bulkhead volume1");
  head.replace(0, label.size(), label);
  head += RootFolder();
  head.resize(kInodeTableBlock * kErofsBlock);
  return head;
}

ErofsInode RootInode() {
  return {.number = kErofsRoot,
          .mode = S_IFDIR | 0755,
          .size = RootFolder().size(),
          .place = 1,
          .links = 3};
}

std::string BlankImage() {
  const ErofsInode top{.number = kTopInode, .mode = S_IFDIR | 0755, .links = 2};
  return ImageHead(std::string(sizeof(Digest), '\0')) + std::string(kErofsInodeBytes, '\0') +
         RootInode().Encode() + top.Encode();
}

ErofsInode NewInode(mode_t mode) {
  const Duration now = WallNow().time_since_epoch();
  return {.mode = static_cast<uint16_t>(mode),
          .uid = kUsualOwner,
          .gid = kUsualOwner,
          .modified = {now / 1s, now % 1s / 1ns}};
}

}  // namespace bulkhead
