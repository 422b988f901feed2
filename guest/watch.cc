#include "guest/watch.h"

#include <sys/inotify.h>

#include <cstring>

#include "base/text.h"
#include "base/utf8.h"
#include "guest/files.h"
#include "guest/user.h"

namespace bulkhead::guest {
namespace {

constexpr uint32_t kAppeared = IN_CREATE | IN_MOVED_TO;
constexpr uint32_t kVanished = IN_DELETE | IN_MOVED_FROM;
constexpr uint32_t kWatched = kAppeared | kVanished | IN_MODIFY | IN_ATTRIB;

Task<> SendChange(const Path& path, FileChange::Kind kind, MessageStream& host) {
  Event event;
  event.mutable_change()->set_path(ToValidUtf8(path.native()));
  event.mutable_change()->set_kind(kind);
  co_await host.Send(event);
}

}  // namespace

FolderWatch::FolderWatch(const Path& path, bool recursive)
    : notices_(Fd(Checked(inotify_init1(IN_CLOEXEC), "watch files"))), recursive_(recursive) {
  Add(path);
  if (watched_.empty())
    FailWithErrno("watch " + Quote(path.native()), Exists(path) ? EACCES : ENOENT);
}

std::vector<Path> FolderWatch::Add(const Path& path) {
  const FilesAsUser as_user;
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
    contents.push_back(*walk);
  }
  return contents;
}

Task<> FolderWatch::Report(MessageStream& host) {
  for (;;) {
    const std::string notices = co_await notices_.Read();
    inotify_event notice{};
    for (size_t at = 0; at < notices.size(); at += sizeof notice + notice.len) {
      std::memcpy(&notice, &notices[at], sizeof notice);
      if (notice.mask & IN_Q_OVERFLOW)
        Fail(Code::kExhausted, "files changed faster than could be reported");
      const std::string name = notice.len > 0 ? &notices[at + sizeof notice] : "";
      if (!(notice.mask & kWatched) || name.starts_with(kDraftPrefix)) continue;
      const Path path = name.empty() ? watched_[notice.wd] : watched_[notice.wd] / name;
      const bool appeared = notice.mask & kAppeared;
      co_await SendChange(path,
                          appeared                  ? FileChange::ADDED
                          : notice.mask & kVanished ? FileChange::REMOVED
                                                    : FileChange::MODIFIED,
                          host);
      if (!appeared || !recursive_ || !(notice.mask & IN_ISDIR)) continue;
      for (const Path& inner : Add(path)) co_await SendChange(inner, FileChange::ADDED, host);
    }
  }
}

}  // namespace bulkhead::guest
