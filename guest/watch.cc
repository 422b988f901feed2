#include "guest/watch.h"

#include <sys/inotify.h>

#include <cstring>

#include "base/text.h"
#include "base/utf8.h"
#include "guest/files.h"

namespace bulkhead::guest {
namespace {

constexpr uint32_t kAppeared = IN_CREATE | IN_MOVED_TO;
constexpr uint32_t kWatched = kAppeared | IN_DELETE | IN_MOVED_FROM | IN_MODIFY | IN_ATTRIB;

Notice::Kind KindOfNotice(uint32_t mask) {
  return mask & kAppeared       ? Notice::CREATED
         : mask & IN_DELETE     ? Notice::REMOVED
         : mask & IN_MOVED_FROM ? Notice::MOVED_AWAY
         : mask & IN_MODIFY     ? Notice::WRITTEN
                                : Notice::ATTRIBUTES;
}

FileChange::Kind Coarsen(Notice::Kind kind) {
  if (kind == Notice::CREATED) return FileChange::ADDED;
  return kind == Notice::REMOVED || kind == Notice::MOVED_AWAY ? FileChange::REMOVED
                                                               : FileChange::MODIFIED;
}

}  // namespace

FolderWatch::FolderWatch(const Actor& actor, const Path& path, bool recursive)
    : actor_(actor),
      notices_(Fd(Checked(inotify_init1(IN_CLOEXEC), "watch files"))),
      recursive_(recursive) {
  actor_.Do(path, [&] { Add(path); });
  if (watched_.empty())
    FailWithErrno("watch " + Quote(path.native()), Exists(path) ? EACCES : ENOENT);
}

std::vector<Path> FolderWatch::Add(const Path& path) {
  const auto watch = [this](const Path& folder) {
    if (const int id = inotify_add_watch(notices_.fd(), folder.c_str(), kWatched); id >= 0)
      watched_[id] = folder;
  };
  watch(path);
  std::vector<Path> contents;
  if (!recursive_) return contents;
  std::error_code error;
  using Walk = std::filesystem::recursive_directory_iterator;
  for (Walk walk(path, std::filesystem::directory_options::skip_permission_denied, error);
       walk != Walk(); walk.increment(error)) {
    if (walk->is_directory(error) && !walk->is_symlink(error)) watch(*walk);
    if (!walk->path().filename().native().starts_with(kDraftPrefix)) contents.push_back(*walk);
  }
  return contents;
}

Task<std::vector<FolderWatch::Change>> FolderWatch::Next() {
  using enum Change::Upload;
  const std::string notices = co_await notices_.Read();
  std::vector<Change> changes;
  inotify_event notice{};
  for (size_t at = 0; at < notices.size(); at += sizeof notice + notice.len) {
    std::memcpy(&notice, &notices[at], sizeof notice);
    if (notice.mask & IN_Q_OVERFLOW)
      Fail(Code::kExhausted, "files changed faster than could be reported");
    const std::string name = notice.len > 0 ? &notices[at + sizeof notice] : "";
    if (name.starts_with(kDraftPrefix) && notice.mask & IN_MOVED_FROM) {
      upload_cookie_ = notice.cookie;
      upload_ = name.starts_with(kRevisionPrefix) ? kReplacing : kNew;
    }
    if (!(notice.mask & kWatched) || name.starts_with(kDraftPrefix)) continue;
    const Path path = name.empty() ? watched_[notice.wd] : watched_[notice.wd] / name;
    const bool uploaded = notice.mask & IN_MOVED_TO && notice.cookie == upload_cookie_;
    changes.push_back({path, KindOfNotice(notice.mask), uploaded ? upload_ : kNone});
    if (!(notice.mask & kAppeared) || !recursive_ || !(notice.mask & IN_ISDIR)) continue;
    for (const Path& inner : actor_.Do(path, [&] { return Add(path); }))
      changes.push_back({inner, Notice::CREATED});
  }
  co_return changes;
}

Task<> FolderWatch::Report(MessageStream& host) {
  for (Event event;;) {
    for (const Change& change : co_await Next()) {
      event.mutable_change()->set_path(ToValidUtf8(change.path.native()));
      event.mutable_change()->set_kind(Coarsen(change.kind));
      co_await host.Send(event);
    }
  }
}

}  // namespace bulkhead::guest
