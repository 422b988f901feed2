#include "base/io/erofs.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

namespace bulkhead {
namespace {

// The layouts are those of Linux's fs/erofs/erofs_fs.h.
constexpr size_t kErofsInodeBytes = 64;
constexpr size_t kErofsDirentBytes = 12;

template <std::unsigned_integral... Fields>
void AppendFields(std::string& out, Fields... fields) {
  (AppendLittleEndian(out, fields), ...);
}

uint8_t DirentType(mode_t mode) {
  constexpr std::array<mode_t, 7> kInOrder = {S_IFREG, S_IFDIR,  S_IFCHR, S_IFBLK,
                                              S_IFIFO, S_IFSOCK, S_IFLNK};
  return 1 + std::ranges::find(kInOrder, mode & S_IFMT) - kInOrder.begin();
}

uint32_t DeviceNumber(dev_t device) {
  return (minor(device) & 0xff) | major(device) << 8 | (minor(device) & ~0xffU) << 12;
}

class ErofsWriter {
 public:
  ErofsWriter(const ErofsEntry& root, uint32_t tail_block) : tail_block_(tail_block) {
    Number(root, kRoot);
  }

  ErofsMetadata Write(std::string_view uuid) {
    std::string table(kRoot * kErofsInodeBytes, '\0');
    tail_.resize(ErofsBlocksFor(inodes_.size() * kErofsInodeBytes) * kErofsBlock);
    for (size_t i = kRoot; i < inodes_.size(); ++i) AppendInode(table, i);
    tail_.replace(0, table.size(), table);

    std::string head(1_KiB, '\0');
    AppendFields(head, /*magic*/ 0xE0F5E1E2U, /*checksum*/ 0U, /*features*/ 0U,
                 /*block bits*/ uint8_t{12}, uint8_t{0}, static_cast<uint16_t>(AddressOf(kRoot)),
                 uint64_t{inodes_.size() - kRoot}, /*time*/ uint64_t{0}, 0U, NextBlock(),
                 tail_block_, /*attributes*/ 0U);
    head += uuid;
    head.resize(kErofsBlock);
    return {std::move(head), std::move(tail_)};
  }

 private:
  static constexpr size_t kRoot = 1;  // Programs take the inode number 0 for a deleted entry.

  struct Dirent {
    std::string_view name;
    size_t inode;
  };
  struct Inode {
    const ErofsEntry* entry = nullptr;
    uint32_t links = 0;
    std::vector<Dirent> dirents;
  };

  static uint64_t AddressOf(size_t inode) { return inode * kErofsInodeBytes / 32; }
  uint32_t NextBlock() const { return tail_block_ + tail_.size() / kErofsBlock; }

  size_t Number(const ErofsEntry& entry, size_t parent) {
    const struct stat& status = entry.status;
    size_t number = inodes_.size();
    if (!S_ISDIR(status.st_mode) && status.st_nlink > 1)
      number = linked_.try_emplace({status.st_dev, status.st_ino}, number).first->second;
    if (number == inodes_.size()) inodes_.push_back({&entry});
    if (!S_ISDIR(status.st_mode)) {
      ++inodes_[number].links;
      return number;
    }
    std::vector<Dirent> dirents = {{".", number}, {"..", parent}};
    inodes_[number].links = 2;
    for (const ErofsEntry& child : entry.children) {
      dirents.push_back({child.name, Number(child, number)});
      if (S_ISDIR(child.status.st_mode)) ++inodes_[number].links;
    }
    std::ranges::sort(dirents, {}, &Dirent::name);  // Readers search by halves.
    inodes_[number].dirents = std::move(dirents);
    return number;
  }

  // Each block has as many entries as fit, and then their names.
  std::string Listing(std::span<const Dirent> dirents) const {
    std::string listing;
    while (!dirents.empty()) {
      size_t count = 0;
      for (size_t used = 0; count < dirents.size(); ++count) {
        used += kErofsDirentBytes + dirents[count].name.size();
        if (used > kErofsBlock) break;
      }
      listing.resize(ErofsBlocksFor(listing.size()) * kErofsBlock);
      std::string names;
      for (const auto& [name, inode] : dirents.first(count)) {
        AppendFields(listing, AddressOf(inode),
                     static_cast<uint16_t>(count * kErofsDirentBytes + names.size()),
                     DirentType(inodes_[inode].entry->status.st_mode), uint8_t{0});
        names += name;
      }
      listing += names;
      dirents = dirents.subspan(count);
    }
    return listing;
  }

  void AppendInode(std::string& table, size_t number) {
    const auto& [entry, links, dirents] = inodes_[number];
    const struct stat& status = entry->status;
    uint64_t size = 0;
    uint32_t place = DeviceNumber(status.st_rdev);
    if (S_ISREG(status.st_mode)) {
      size = status.st_size;
      place = entry->first_block;
    } else if (S_ISDIR(status.st_mode) || S_ISLNK(status.st_mode)) {
      const std::string contents = S_ISDIR(status.st_mode) ? Listing(dirents) : entry->target;
      size = contents.size();
      place = NextBlock();
      tail_ += contents;
      tail_.resize(ErofsBlocksFor(tail_.size()) * kErofsBlock);
    }
    AppendFields(table, /*extended, and plain*/ uint16_t{1}, /*attributes*/ uint16_t{0},
                 static_cast<uint16_t>(status.st_mode), uint16_t{0}, size, place,
                 static_cast<uint32_t>(number), status.st_uid, status.st_gid,
                 static_cast<uint64_t>(status.st_mtim.tv_sec),
                 static_cast<uint32_t>(status.st_mtim.tv_nsec), links, uint64_t{0}, uint64_t{0});
  }

  const uint32_t tail_block_;
  std::vector<Inode> inodes_{kRoot};
  std::map<std::pair<dev_t, ino_t>, size_t> linked_;
  std::string tail_;
};

}  // namespace

ErofsMetadata DescribeErofs(const ErofsEntry& root, uint32_t tail_block, std::string_view uuid) {
  return ErofsWriter(root, tail_block).Write(uuid);
}

}  // namespace bulkhead
