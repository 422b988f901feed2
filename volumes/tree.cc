#include "volumes/tree.h"

#include "base/text/text.h"
#include "snapshots/pages.h"

namespace bulkhead {

std::pair<std::string, std::string> SplitLastName(std::string_view path) {
  const size_t slash = path.rfind('/');
  return {std::string(path.substr(0, slash == path.npos ? 0 : slash)),
          std::string(path.substr(slash + 1))};
}

std::string JoinPath(std::string_view folder, std::string_view name) {
  return Format("{}{}{}", folder, folder.empty() ? "" : "/", name);
}

Task<std::optional<ErofsInode>> VolumeTree::Find(std::string path) {
  Folder::Entry entry{kTopInode, ErofsDirent::TypeOf(S_IFDIR)};
  for (std::string_view rest = path; !rest.empty(); rest = Cut(rest, '/').second) {
    if (entry.type != ErofsDirent::TypeOf(S_IFDIR)) co_return std::nullopt;
    const auto& entries = (co_await FolderAt(entry.inode))->entries;
    const auto found = entries.find(std::string(Cut(rest, '/').first));
    if (found == entries.end()) co_return std::nullopt;
    entry = found->second;
  }
  co_return co_await InodeAt(entry.inode);
}

Task<ErofsInode> VolumeTree::Get(std::string path) {
  if (const std::optional<ErofsInode> found = co_await Find(path)) co_return *found;
  Fail(Code::kNotFound, "the volume has no {}", Quote('/' + path));
}

Task<PageRun> VolumeTree::FileAt(std::string path) {
  const std::optional<ErofsInode> file = co_await Find(std::move(path));
  co_return file&& S_ISREG(file->mode) ? ContentsOf(*file) : PageRun();
}

Task<ErofsInode> VolumeTree::InodeAt(uint32_t number) {
  const std::string_view block = *co_await TableBlockOf(number);
  co_return ErofsInode::Decode(block.substr(number % kInodesInBlock * kErofsInodeBytes));
}

Task<VolumeTree::Folder*> VolumeTree::FolderAt(uint32_t number) {
  if (const auto known = folders_.find(number); known != folders_.end()) co_return &known->second;
  const std::string bytes = co_await Read(ContentsOf(co_await InodeAt(number)));
  Folder& folder = folders_[number];
  for (const auto& [name, inode, type] : DecodeErofsFolder(bytes)) {
    if (name == "..") {
      folder.parent = inode;
    } else if (name != ".") {
      folder.entries.emplace_hint(folder.entries.end(), name, Folder::Entry{inode, type});
    }
  }
  co_return &folder;
}

Task<std::string> VolumeTree::Read(PageRun contents, Extent part) {
  if (part.offset >= contents.size) co_return "";
  part.length = std::min(part.length, contents.size - part.offset);
  const Extent whole = WholePagesOf(part);
  const std::string pages =
      co_await LoadPagesOver(reader_, contents.root, contents.first * kPageBytes + whole.offset,
                             std::string(whole.length, '\0'));
  co_return pages.substr(part.offset - whole.offset, part.length);
}

Task<std::string*> VolumeTree::TableBlockOf(uint32_t number) {
  const uint32_t block = kInodeTableBlock + number / kInodesInBlock;
  if (!table_.contains(block)) table_.emplace(block, co_await Read({root_, block, kErofsBlock}));
  co_return &table_.at(block);
}

}  // namespace bulkhead
