#include "base/io/erofs.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

namespace bulkhead {
namespace {

// The layouts are those of Linux's fs/erofs/erofs_fs.h.
constexpr size_t kErofsDirentBytes = 12;

template <std::unsigned_integral... Fields>
void AppendFields(std::string& out, Fields... fields) {
  (AppendLittleEndian(out, fields), ...);
}

// As the format counts, from the start of the table.
uint64_t AddressOf(uint32_t inode) { return inode * kErofsInodeBytes / 32; }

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

    return {EncodeErofsHead(inodes_.size() - kRoot, NextBlock(), tail_block_, uuid), tail_};
  }

 private:
  static constexpr size_t kRoot = kErofsRoot;

  struct Inode {
    const ErofsEntry* entry = nullptr;
    uint32_t links = 0;
    std::vector<ErofsDirent> dirents;
  };

  uint32_t NextBlock() const { return tail_block_ + tail_.size() / kErofsBlock; }

  uint32_t Number(const ErofsEntry& entry, uint32_t parent) {
    const struct stat& status = entry.status;
    uint32_t number = inodes_.size();
    if (!S_ISDIR(status.st_mode) && status.st_nlink > 1)
      number = linked_.try_emplace({status.st_dev, status.st_ino}, number).first->second;
    if (number == inodes_.size()) inodes_.push_back({&entry});
    if (!S_ISDIR(status.st_mode)) {
      ++inodes_[number].links;
      return number;
    }
    const uint8_t folder = ErofsDirent::TypeOf(S_IFDIR);
    std::vector<ErofsDirent> dirents = {{".", number, folder}, {"..", parent, folder}};
    inodes_[number].links = 2;
    for (const ErofsEntry& child : entry.children) {
      dirents.push_back(
          {child.name, Number(child, number), ErofsDirent::TypeOf(child.status.st_mode)});
      if (S_ISDIR(child.status.st_mode)) ++inodes_[number].links;
    }
    inodes_[number].dirents = std::move(dirents);
    return number;
  }

  void AppendInode(std::string& table, uint32_t number) {
    const auto& [entry, links, dirents] = inodes_[number];
    const struct stat& status = entry->status;
    uint64_t size = 0;
    uint32_t place = DeviceNumber(status.st_rdev);
    if (S_ISREG(status.st_mode)) {
      size = status.st_size;
      place = entry->first_block;
    } else if (S_ISDIR(status.st_mode) || S_ISLNK(status.st_mode)) {
      const std::string contents =
          S_ISDIR(status.st_mode) ? EncodeErofsFolder(dirents) : entry->target;
      size = contents.size();
      place = NextBlock();
      tail_ += contents;
      tail_.resize(ErofsBlocksFor(tail_.size()) * kErofsBlock);
    }
    table += ErofsInode{number,         static_cast<uint16_t>(status.st_mode),
                        size,           place,
                        status.st_uid,  status.st_gid,
                        status.st_mtim, links}
                 .Encode();
  }

  const uint32_t tail_block_;
  std::vector<Inode> inodes_{kRoot};
  std::map<std::pair<dev_t, ino_t>, uint32_t> linked_;
  std::string tail_;
};

}  // namespace

std::string ErofsInode::Encode() const {
  std::string bytes;
  AppendFields(bytes, /*extended, and plain*/ uint16_t{1}, /*attributes*/ uint16_t{0}, mode,
               uint16_t{0}, size, place, number, uid, gid, static_cast<uint64_t>(modified.tv_sec),
               static_cast<uint32_t>(modified.tv_nsec), links, uint64_t{0}, stamp);
  return bytes;
}

ErofsInode ErofsInode::Decode(std::string_view bytes) {
  const auto word = [&](size_t at) { return ReadLittleEndian<uint32_t>(bytes.substr(at)); };
  const auto wide = [&](size_t at) { return ReadLittleEndian<uint64_t>(bytes.substr(at)); };
  return {.number = word(20),
          .mode = static_cast<uint16_t>(word(4)),
          .size = wide(8),
          .place = word(16),
          .uid = word(24),
          .gid = word(28),
          .modified = {static_cast<time_t>(wide(32)), word(40)},
          .links = word(44),
          .stamp = wide(56)};
}

uint8_t ErofsDirent::TypeOf(mode_t mode) {
  constexpr std::array<mode_t, 7> kInOrder = {S_IFREG, S_IFDIR,  S_IFCHR, S_IFBLK,
                                              S_IFIFO, S_IFSOCK, S_IFLNK};
  return 1 + std::ranges::find(kInOrder, mode & S_IFMT) - kInOrder.begin();
}

// Each block has as many entries as fit, and then their names.
std::string EncodeErofsFolder(std::vector<ErofsDirent> dirents) {
  std::ranges::sort(dirents, {}, &ErofsDirent::name);  // Readers search by halves.
  std::string bytes;
  for (std::span<const ErofsDirent> rest = dirents; !rest.empty();) {
    size_t count = 0;
    for (size_t used = 0; count < rest.size(); ++count) {
      used += kErofsDirentBytes + rest[count].name.size();
      if (used > kErofsBlock) break;
    }
    bytes.resize(ErofsBlocksFor(bytes.size()) * kErofsBlock);
    std::string names;
    for (const auto& [name, inode, type] : rest.first(count)) {
      AppendFields(bytes, AddressOf(inode),
                   static_cast<uint16_t>(count * kErofsDirentBytes + names.size()), type,
                   uint8_t{0});
      names += name;
    }
    bytes += names;
    rest = rest.subspan(count);
  }
  return bytes;
}

std::vector<ErofsDirent> DecodeErofsFolder(std::string_view bytes) {
  std::vector<ErofsDirent> dirents;
  for (size_t start = 0; start < bytes.size(); start += kErofsBlock) {
    const std::string_view block = bytes.substr(start, kErofsBlock);
    const auto name_at = [&](size_t entry) -> size_t {
      return ReadLittleEndian<uint16_t>(block.substr(entry + 8));
    };
    for (size_t entry = 0; entry < name_at(0); entry += kErofsDirentBytes) {
      const size_t next = entry + kErofsDirentBytes;
      const size_t end = next < name_at(0) ? name_at(next) : block.find('\0', name_at(entry));
      dirents.push_back(
          {block.substr(0, end).substr(name_at(entry)),
           static_cast<uint32_t>(ReadLittleEndian<uint64_t>(block.substr(entry)) / AddressOf(1)),
           static_cast<uint8_t>(block[entry + 10])});
    }
  }
  return dirents;
}

std::string EncodeErofsHead(uint64_t inodes, uint32_t blocks, uint32_t table_block,
                            std::string_view uuid) {
  std::string head(1_KiB, '\0');
  AppendFields(head, /*magic*/ 0xE0F5E1E2U, /*checksum*/ 0U, /*features*/ 0U,
               /*block bits*/ uint8_t{12}, uint8_t{0}, static_cast<uint16_t>(AddressOf(kErofsRoot)),
               inodes, /*time*/ uint64_t{0}, 0U, blocks, table_block, /*attributes*/ 0U);
  head += uuid;
  head.resize(kErofsBlock);
  return head;
}

ErofsMetadata DescribeErofs(const ErofsEntry& root, uint32_t tail_block, std::string_view uuid) {
  return ErofsWriter(root, tail_block).Write(uuid);
}

}  // namespace bulkhead
