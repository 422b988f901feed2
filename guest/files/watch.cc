#include "guest/files/watch.h"

#include <sys/ioctl.h>

#include <cstring>

#include "base/text/text.h"
#include "base/text/utf8.h"
#include "guest/files/draft.h"
#include "guest/processes/user.h"

namespace bulkhead::guest {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kAppeared = IN_CREATE | IN_MOVED_TO;
constexpr uint32_t kWent = IN_DELETE | IN_MOVED_FROM;
constexpr uint32_t kItselfWent = IN_DELETE_SELF | IN_MOVE_SELF | IN_UNMOUNT;
constexpr uint32_t kWatched = kAppeared | kWent | IN_MODIFY | IN_ATTRIB | IN_EXCL_UNLINK;

Notice::Kind KindOfNotice(uint32_t mask) {
  return mask & kAppeared                        ? Notice::CREATED
         : mask & (IN_MOVED_FROM | IN_MOVE_SELF) ? Notice::MOVED_AWAY
         : mask & (kWent | kItselfWent)          ? Notice::REMOVED
         : mask & IN_MODIFY                      ? Notice::WRITTEN
                                                 : Notice::ATTRIBUTES;
}

FileChange::Kind Coarsen(Notice::Kind kind) {
  if (kind == Notice::CREATED) return FileChange::ADDED;
  return kind == Notice::REMOVED || kind == Notice::MOVED_AWAY ? FileChange::REMOVED
                                                               : FileChange::MODIFIED;
}

bool HasContents(const Path& path) {
  std::error_code gone;
  return fs::is_regular_file(fs::symlink_status(path, gone)) && !fs::is_empty(path, gone);
}

}  // namespace

FolderWatch::FolderWatch(const Actor& actor, const Path& path, bool recursive)
    : actor_(actor),
      root_(WithoutLastSlash(path)),
      recursive_(recursive),
      notices_(Fd(Checked(inotify_init1(IN_CLOEXEC), "watch files"))) {
  const std::string action = "watch " + Quote(root_.native());
  const int id = actor_.Do(path, [&] {
    return Checked(inotify_add_watch(notices_.fd(), path.c_str(), kWatched | kItselfWent), action);
  });
  paths_[id] = root_;
  ids_[root_] = id;
  if (recursive_) Enter(root_);
}

Task<std::vector<FolderWatch::Change>> FolderWatch::Next() {
  if (int queued = 0; ioctl(notices_.fd(), FIONREAD, &queued) == 0 && queued == 0) found_.clear();
  const std::string notices = co_await notices_.Read();
  std::vector<Change> changes;
  inotify_event notice{};
  for (size_t at = 0; at < notices.size(); at += sizeof notice + notice.len) {
    std::memcpy(&notice, &notices[at], sizeof notice);
    if (notice.mask & IN_Q_OVERFLOW)
      Fail(Code::kExhausted, "files changed faster than could be reported");
    if (paths_.contains(notice.wd))
      Take(notice, notice.len > 0 ? &notices[at + sizeof notice] : "", changes);
  }
  co_return changes;
}

// A notice tells of the past, while a path leads to what is there now. That comes right in the end:
// if the two differ, another notice follows, on which the folder is left and entered afresh.
void FolderWatch::Take(const inotify_event& notice, const std::string& name,
                       std::vector<Change>& changes) {
  if (LooksLikeDraft(name)) {
    if (notice.mask & IN_MOVED_FROM) upload_cookie_ = notice.cookie;
    return;
  }
  const Path path = name.empty() ? paths_[notice.wd] : paths_[notice.wd] / name;
  // Any other folder's parent tells of it too.
  if (notice.mask & IN_IGNORED || (name.empty() && path != root_)) return;

  const bool known = notice.mask & (kAppeared | kWent) && found_.erase(path) > 0;
  const bool uploaded = notice.mask & IN_MOVED_TO && notice.cookie == upload_cookie_;
  if (!(known && notice.mask & IN_CREATE))
    changes.push_back({path, KindOfNotice(notice.mask), uploaded});
  if (notice.mask & (kWent | kItselfWent)) return Leave(path);

  // A change of mode may let us into a folder at last.
  const bool opened = notice.mask & IN_ATTRIB && !ids_.contains(path);
  if (!recursive_ || !(notice.mask & IN_ISDIR) || !(notice.mask & kAppeared || opened)) return;
  for (const Path& inner : Enter(path)) {
    if (found_.insert(inner).second)
      changes.push_back({inner, Notice::CREATED, notice.mask & IN_CREATE && HasContents(inner)});
  }
}

// Each folder is watched before it is read, so that nothing slips in between.
std::vector<Path> FolderWatch::Enter(const Path& top) {
  return actor_.Do(top, [&] {
    std::vector<Path> contents;
    for (std::vector<Path> folders = {top}; !folders.empty();) {
      const Path folder = std::move(folders.back());
      folders.pop_back();
      if (folder != root_ && !Watch(folder)) continue;
      std::error_code gone;
      for (fs::directory_iterator entry(folder, gone); entry != end(entry); entry.increment(gone)) {
        if (LooksLikeDraft(entry->path().filename().native())) continue;
        contents.push_back(*entry);
        if (!entry->is_symlink(gone) && entry->is_directory(gone)) folders.push_back(*entry);
      }
    }
    return contents;
  });
}

bool FolderWatch::Watch(const Path& folder) {
  const int id = inotify_add_watch(notices_.fd(), folder.c_str(),
                                   kWatched | IN_ONLYDIR | IN_DONT_FOLLOW | IN_MASK_ADD);
  if (id < 0 && (errno == ENOSPC || errno == ENOMEM))
    Fail(Code::kExhausted, "there are too many folders to watch; see fs.inotify.max_user_watches");
  if (id < 0 || id == ids_.at(root_)) return false;
  if (const auto moved = paths_.extract(id)) ids_.erase(moved.mapped());
  if (ids_.contains(folder)) Leave(folder);  // Another folder had its name.
  paths_[id] = folder;
  ids_[folder] = id;
  return true;
}

void FolderWatch::Leave(const Path& top) {
  for (auto at = ids_.lower_bound(top); at != ids_.end() && IsWithin(at->first, top);
       at = ids_.erase(at)) {
    inotify_rm_watch(notices_.fd(), at->second);
    paths_.erase(at->second);
  }
  for (auto at = found_.lower_bound(top); at != found_.end() && IsWithin(*at, top);)
    at = found_.erase(at);
}

Task<> FolderWatch::Report(MessageStream& host) {
  for (Event event; !paths_.empty();) {
    for (const Change& change : co_await Next()) {
      event.mutable_change()->set_path(ToValidUtf8(change.path.native()));
      event.mutable_change()->set_kind(Coarsen(change.kind));
      co_await host.Send(event);
    }
  }
  Fail(Code::kNotFound, "{} was removed or replaced; watch it anew", Quote(root_.native()));
}

}  // namespace bulkhead::guest
