#include "volumes/merge.h"

#include <climits>
#include <ranges>

#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead {
namespace {

constexpr int kMostConflictsNamed = 100;

bool HaveSameAttributes(const ErofsInode& one, const ErofsInode& other) {
  const auto of = [](const ErofsInode& each) {
    return std::tuple(each.mode, each.uid, each.gid, each.modified.tv_sec, each.modified.tv_nsec);
  };
  return of(one) == of(other);
}

class Merger {
 public:
  Merger(VolumeEditor& volume, VolumeTree& mounted) : volume_(volume), mounted_(mounted) {}

  // What was in it comes first.
  Task<> Remove(const std::string& path, const PathChange& change) {
    const std::optional<ErofsInode> there = co_await volume_.Find(path);
    if (!there) co_return;
    if (co_await IsUnseen(path, change, *there)) co_return NoteConflict(path);
    co_await volume_.Remove(path);
  }

  Task<> Put(const std::string& path, const PathChange& change, bool has_other_names) {
    if (!has_other_names && co_await IsAsMounted(path, change)) co_return;
    co_await ClearWayTo(SplitLastName(path).first);
    const std::optional<ErofsInode> there = co_await volume_.Find(path);
    const bool same_type = there && (there->mode & S_IFMT) == (change.attributes.mode & S_IFMT);
    if (there && !(same_type && co_await HasContents(volume_, *there, change)) &&
        co_await IsUnseen(path, change, *there)) {
      co_await SetAside(path);
    } else if (there && !same_type) {
      co_await volume_.Remove(path);
    }
    if (inodes_.contains(change.file))
      co_return co_await volume_.Link(path, inodes_.at(change.file));
    const uint32_t inode = co_await volume_.Put(path, change.attributes, change.contents);
    if (has_other_names) inodes_[change.file] = inode;
  }

 private:
  // Whether another writer would lose something with it.
  Task<bool> IsUnseen(const std::string& path, const PathChange& change, const ErofsInode& there) {
    if (S_ISDIR(there.mode)) co_return !(co_await volume_.FolderAt(there.number))->entries.empty();
    if (there.stamp == change.last_saved) co_return false;
    const std::optional<ErofsInode> seen = co_await mounted_.Find(path);
    co_return !seen || seen->number != there.number || seen->stamp != there.stamp;
  }

  // A file that is only opened for writing counts as changed in a guest.
  Task<bool> IsAsMounted(const std::string& path, const PathChange& change) {
    if (change.last_saved != 0) co_return false;
    const std::optional<ErofsInode> seen = co_await mounted_.Find(path);
    co_return seen&& HaveSameAttributes(*seen, change.attributes) &&
        co_await HasContents(mounted_, *seen, change);
  }

  static Task<bool> HasContents(VolumeTree& tree, const ErofsInode& inode,
                                const PathChange& change) {
    co_return S_ISDIR(inode.mode) ||
        co_await HaveSameBytes(tree.reader(), tree.ContentsOf(inode), change.contents);
  }

  // Another writer may have put a file where this one has a folder.
  Task<> ClearWayTo(std::string folder) {
    std::optional<ErofsInode> nearest;
    while (!(nearest = co_await volume_.Find(folder))) folder = SplitLastName(folder).first;
    if (!S_ISDIR(nearest->mode)) co_await SetAside(folder);
  }

  Task<> SetAside(const std::string& path) {
    const auto [folder, name] = SplitLastName(path);
    const std::string stem = name.size() > NAME_MAX - 40 ? ToValidUtf8(name.substr(0, 64)) : name;
    const std::string first =
        JoinPath(folder, Format("{}.conflict-{}", stem, volume_.version().version()));
    std::string aside = first;
    for (int count = 2; co_await volume_.Find(aside); ++count)
      aside = Format("{}-{}", first, count);
    co_await volume_.Move(path, aside);
    NoteConflict(aside);
  }

  void NoteConflict(const std::string& path) {
    if (volume_.version().conflicts_size() < kMostConflictsNamed)
      volume_.version().add_conflicts(ToValidUtf8('/' + path.substr(0, 512)));
  }

  VolumeEditor& volume_;
  VolumeTree& mounted_;
  std::map<uint32_t, uint32_t> inodes_;  // Of the files that have several names.
};

}  // namespace

Task<> Merge(VolumeEditor& volume, VolumeTree& mounted, const PathChanges& changes,
             ChunkRef staged) {
  Merger merger(volume, mounted);
  for (const auto& [path, change] : std::views::reverse(changes)) {
    if (change.attributes.mode == 0) co_await merger.Remove(path, change);
  }
  std::map<uint32_t, int> names;
  for (const auto& [path, change] : changes) ++names[change.file];
  for (auto [path, change] : changes) {
    change.contents.root = staged;
    if (change.attributes.mode != 0) co_await merger.Put(path, change, names[change.file] > 1);
  }
}

}  // namespace bulkhead
