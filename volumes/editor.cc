#include "volumes/editor.h"

#include <bit>

#include "base/async/signal.h"
#include "base/bytes.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

size_t OrderFor(uint64_t count) { return std::bit_width(count - 1); }

}  // namespace

Task<> VolumeEditor::Open() {
  if (root_) {
    const auto size = ReadLittleEndian<uint32_t>(co_await Read({root_, kFreeSpaceBlock, 4}));
    const std::string bytes = co_await Read({root_, kFreeSpaceBlock, size});
    std::string_view lists = std::string_view(bytes).substr(4);
    free_inodes_.ReadFrom(lists);
    free_blocks_.ReadFrom(lists);
    co_return;
  }
  free_inodes_.Take(OrderFor(kTopInode + 1));
  free_blocks_.Take(kReservedOrder);
  co_await Store(RootInode());
  ErofsInode top = NewInode(S_IFDIR | 0755);
  top.number = kTopInode;
  co_await Store(top);
  changed_folders_.insert(kTopInode);
}

Task<> VolumeEditor::MakeFolders(std::string path, ErofsInode like) {
  const std::optional<ErofsInode> there = co_await Find(path);
  if (there && !S_ISDIR(there->mode))
    Fail(Code::kConflict, "{} is not a folder", Quote('/' + path));
  like.mode = S_IFDIR | 0755;
  if (!there) co_await Put(path, like);
}

Task<uint32_t> VolumeEditor::Put(std::string path, ErofsInode attributes, PageRun contents) {
  std::optional<ErofsInode> inode = co_await Find(path);
  // A file keeps its place, and so the pages that it had. Its other names keep the old file.
  const bool stays = inode && (inode->mode & S_IFMT) == (attributes.mode & S_IFMT) &&
                     (S_ISDIR(inode->mode) || inode->links == 1);
  if (!stays) {
    co_await MakeWayFor(path, attributes);
    const std::optional<uint32_t> number = free_inodes_.Take(0);
    if (!number) Fail(Code::kTooLarge, "a volume holds at most a million files, folders and links");
    inode = {.number = *number, .mode = attributes.mode, .links = 1};
    version_.set_entries(version_.entries() + 1);
    co_await Store(*inode);
    co_await Attach(path, *inode);
  }
  if (!S_ISDIR(inode->mode)) {
    co_await Resize(*inode, contents.size);
    co_await edits_.Copy(contents, inode->place);
    co_await Store(*inode);
  }
  co_await SetAttributes(inode->number, attributes);
  co_return inode->number;
}

Task<> VolumeEditor::Link(std::string path, uint32_t number) {
  ErofsInode inode = co_await InodeAt(number);
  if (inode.links == 0 || S_ISDIR(inode.mode))
    Fail(Code::kInvalidArgument, "{} is a hard link to what is no file", Quote('/' + path));
  ++inode.links;  // First, since the path may be a name of it already.
  co_await Store(inode);
  co_await MakeWayFor(path, inode);
  co_await Attach(path, inode);
}

Task<> VolumeEditor::SetAttributes(uint32_t number, ErofsInode attributes) {
  ErofsInode inode = co_await InodeAt(number);
  inode.mode = (inode.mode & S_IFMT) | (attributes.mode & 07777);
  inode.uid = attributes.uid;
  inode.gid = attributes.gid;
  inode.modified = attributes.modified;
  inode.stamp = stamp_;
  co_await Store(inode);
}

Task<> VolumeEditor::Move(std::string from, std::string to) {
  const ErofsInode inode = co_await Get(from);
  if (from == to) co_return;
  if (from.empty() || to.starts_with(from + '/'))
    Fail(Code::kConflict, "{} cannot be moved into itself", Quote('/' + from));
  co_await MakeWayFor(to, inode);
  co_await Detach(from);
  co_await Attach(to, inode);
}

Task<> VolumeEditor::Remove(std::string path) {
  const ErofsInode inode = co_await Get(path);
  if (path.empty()) Fail(Code::kInvalidArgument, "the top of a volume cannot be removed");
  co_await Detach(path);
  for (std::vector<uint32_t> unnamed = {inode.number}; !unnamed.empty();) {
    const uint32_t number = unnamed.back();
    unnamed.pop_back();
    co_await Release(number, unnamed);
  }
}

Task<ChunkRef> VolumeEditor::Finish() {
  for (const uint32_t number : changed_folders_) co_await WriteFolder(number);
  for (const uint32_t block : changed_blocks_) co_await WriteBlocks(block, table_.at(block));
  std::string lists;
  free_inodes_.AppendTo(lists);
  free_blocks_.AppendTo(lists);
  std::string size;
  AppendLittleEndian(size, static_cast<uint32_t>(4 + lists.size()));
  co_await WriteBlocks(kFreeSpaceBlock, size + lists);
  co_return co_await edits_.Finish();
}

Task<> VolumeEditor::MakeWayFor(std::string path, ErofsInode like) {
  const std::optional<ErofsInode> there = co_await Find(path);
  if (!there) co_return co_await MakeFolders(SplitLastName(path).first, like);
  if (S_ISDIR(there->mode)) Fail(Code::kConflict, "{} is a folder", Quote('/' + path));
  if (S_ISDIR(like.mode)) Fail(Code::kConflict, "{} is not a folder", Quote('/' + path));
  co_await Remove(path);
}

Task<> VolumeEditor::Attach(std::string path, ErofsInode inode) {
  const auto [folder, name] = SplitLastName(path);
  const uint32_t parent = (co_await Get(folder)).number;
  (co_await FolderAt(parent))->entries[name] = {inode.number, ErofsDirent::TypeOf(inode.mode)};
  changed_folders_.insert(parent);
  if (!S_ISDIR(inode.mode)) co_return;
  (co_await FolderAt(inode.number))->parent = parent;
  changed_folders_.insert(inode.number);
}

Task<> VolumeEditor::Detach(std::string path) {
  const auto [folder, name] = SplitLastName(path);
  const uint32_t parent = (co_await Get(folder)).number;
  (co_await FolderAt(parent))->entries.erase(name);
  changed_folders_.insert(parent);
}

// It has lost a name. If it is a folder, so have those that it adds to `unnamed`.
Task<> VolumeEditor::Release(uint32_t number, std::vector<uint32_t>& unnamed) {
  ErofsInode inode = co_await InodeAt(number);
  if (S_ISDIR(inode.mode)) {
    for (const auto& [name, entry] : (co_await FolderAt(number))->entries)
      unnamed.push_back(entry.inode);
    folders_.erase(number);
    changed_folders_.erase(number);
  } else if (--inode.links > 0) {
    co_return co_await Store(inode);
  }
  co_await Resize(inode, 0);
  co_await Store({.number = number});
  free_inodes_.Give(number, 0);
  version_.set_entries(version_.entries() - 1);
}

// Its contents are then to be written anew. Blocks that nothing has are zeros, and so not stored.
Task<> VolumeEditor::Resize(ErofsInode& inode, uint64_t size) {
  const uint64_t before = ErofsBlocksFor(inode.size);
  const uint64_t after = ErofsBlocksFor(size);
  const bool stays = before > 0 && after > 0 && OrderFor(before) == OrderFor(after);
  const uint64_t kept = stays ? std::min(before, after) : 0;
  co_await edits_.Copy({.size = (before - kept) * kErofsBlock}, inode.place + kept);
  if (!stays) {
    if (before > 0) free_blocks_.Give(inode.place, OrderFor(before));
    const std::optional<uint32_t> place = after > 0 ? free_blocks_.Take(OrderFor(after)) : 0;
    if (!place) {
      Fail(Code::kTooLarge,
           "the volume has no room for a file of {} MiB; it holds 1 TiB, in which each file's size "
           "counts as the next power of two",
           size / 1_MiB);
    }
    inode.place = *place;
  }
  if (S_ISREG(inode.mode))
    version_.set_size_bytes(version_.size_bytes() + static_cast<double>(size) -
                            static_cast<double>(inode.size));
  inode.size = size;
}

Task<> VolumeEditor::Store(ErofsInode inode) {
  if (++stores_ % 256 == 0)
    co_await Yield();  // A large change may find all that it needs in memory.
  (co_await TableBlockOf(inode.number))
      ->replace(inode.number % kInodesInBlock * kErofsInodeBytes, kErofsInodeBytes, inode.Encode());
  changed_blocks_.insert(kInodeTableBlock + inode.number / kInodesInBlock);
}

Task<> VolumeEditor::WriteFolder(uint32_t number) {
  const Folder& folder = *co_await FolderAt(number);
  const uint8_t folder_type = ErofsDirent::TypeOf(S_IFDIR);
  std::vector<ErofsDirent> dirents = {{".", number, folder_type},
                                      {"..", folder.parent, folder_type}};
  for (const auto& [name, entry] : folder.entries)
    dirents.push_back({name, entry.inode, entry.type});
  ErofsInode inode = co_await InodeAt(number);
  inode.links = std::ranges::count(dirents, folder_type, &ErofsDirent::type);
  std::string bytes = EncodeErofsFolder(std::move(dirents));
  co_await Resize(inode, bytes.size());
  co_await WriteBlocks(inode.place, std::move(bytes));
  co_await Store(inode);
}

Task<> VolumeEditor::WriteBlocks(uint32_t first, std::string bytes) {
  for (const PageRef& page :
       co_await FindPages(reader_, root_, {first * kErofsBlock, bytes.size()}))
    writer_.Inherit(page.chunk);
  co_await edits_.Write(first, std::move(bytes));
}

}  // namespace bulkhead
