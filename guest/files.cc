#include "guest/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <set>

#include "base/async/combinators.h"
#include "base/defer.h"
#include "base/text.h"
#include "base/utf8.h"
#include "guest/user.h"
#include "guest/watch.h"

namespace bulkhead::guest {
namespace {

namespace fs = std::filesystem;

template <class Action>
auto AsUser(const Path& path, Action action) {
  const FilesAsUser as_user;
  try {
    return action();
  } catch (const fs::filesystem_error& error) {
    FailWithErrno("use " + Quote(path.native()), error.code().value());
  }
}

FileInfo Inspect(const Path& path) {
  return AsUser(path, [&] {
    struct stat status{};
    const std::string action = "find " + Quote(path.native());
    Checked(lstat(path.c_str(), &status), action);
    FileInfo info;
    info.set_path(ToValidUtf8(path.native()));
    info.set_type(S_ISREG(status.st_mode)   ? FileInfo::FILE
                  : S_ISDIR(status.st_mode) ? FileInfo::DIRECTORY
                  : S_ISLNK(status.st_mode) ? FileInfo::SYMLINK
                                            : FileInfo::OTHER);
    info.set_size(static_cast<double>(status.st_size));
    info.set_mode(status.st_mode & 07777);
    info.mutable_modified_at()->set_seconds(
        std::clamp<time_t>(status.st_mtim.tv_sec, 0, 253'402'300'799));
    info.mutable_modified_at()->set_nanos(
        static_cast<int32_t>(status.st_mtim.tv_nsec / 1000 * 1000));
    if (S_ISLNK(status.st_mode)) info.set_target(ToValidUtf8(fs::read_symlink(path).native()));
    return info;
  });
}

Task<> SendInfo(const Path& path, MessageStream& host) {
  Event event;
  *event.mutable_entries()->add_entries() = Inspect(path);
  co_await host.Send(event);
}

Task<> SendListing(const Path& top, bool recursive, MessageStream& host) {
  Event event;
  for (std::deque<Path> folders = {top}; !folders.empty(); folders.pop_front()) {
    const Path& folder = folders.front();
    for (const Path& path :
         AsUser(folder, [&] { return std::set<Path>(fs::directory_iterator(folder), {}); })) {
      if (std::error_code gone; !fs::exists(fs::symlink_status(path, gone))) continue;
      const FileInfo& info = *event.mutable_entries()->add_entries() = Inspect(path);
      if (recursive && info.type() == FileInfo::DIRECTORY) folders.push_back(path);
      if (event.entries().entries_size() < 64) continue;
      co_await host.Send(event);
      event.Clear();
    }
  }
  if (event.has_entries()) co_await host.Send(event);
}

Task<> SendContents(const Path& path, uint64_t offset, MessageStream& host) {
  FdStream file(AsUser(path, [&] { return OpenFile(path, O_RDONLY | O_NONBLOCK); }));
  if (!fs::is_regular_file(path))
    Fail(Code::kInvalidArgument, "{} is not a regular file", Quote(path.native()));
  lseek(file.fd(), static_cast<off_t>(offset), SEEK_SET);
  co_await SendInfo(path, host);
  for (Event event; !(*event.mutable_file()->mutable_data() = co_await file.Read()).empty();) {
    co_await host.Send(event);
  }
}

// Beside the file and then over it, so that an upload that breaks off changes nothing.
Task<> ReceiveContents(const Path& given, std::optional<mode_t> mode, MessageStream& host) {
  const Path path = AsUser(given, [&] { return fs::weakly_canonical(given); });
  std::string draft = path.parent_path() / Format("{}XXXXXX", kDraftPrefix);
  const std::string action = "write " + Quote(path.native());
  const Fd file = AsUser(path, [&] {
    MakeFolder(path.parent_path(), 0755);
    struct stat old{.st_mode = S_IFREG | 0644};
    if (stat(path.c_str(), &old) == 0)
      Checked(faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS), action);
    if (!S_ISREG(old.st_mode))
      Fail(Code::kInvalidArgument, "{} is not a regular file", Quote(path.native()));
    Fd made(Checked(mkostemp(draft.data(), O_CLOEXEC), action));
    fchmod(made.get(), mode.value_or(old.st_mode) & 07777);
    return made;
  });
  const Defer discard([&] { unlink(draft.c_str()); });
  for (Input input; (input = co_await host.Expect<Input>()).has_file();)
    WriteAll(file.get(), input.file().data());
  AsUser(path, [&] { fs::rename(draft, path); });
}

void ChangeFile(const FileRequest& request, const Path& path) {
  switch (request.kind()) {
    case FileRequest::MAKE_FOLDER:
      fs::create_directories(path);
      break;
    case FileRequest::LINK:
      fs::create_directories(path.parent_path());
      if (fs::is_symlink(path)) fs::remove(path);
      fs::create_symlink(request.target(), path);
      break;
    case FileRequest::MOVE:
      fs::create_directories(UserPath(request.target()).parent_path());
      fs::rename(path, UserPath(request.target()));
      break;
    default:
      if (request.recursive() ? fs::remove_all(path) == 0 : !fs::remove(path)) {
        FailWithErrno("remove " + Quote(path.native()), ENOENT);
      }
  }
}

}  // namespace

Task<> ServeFileRequest(const FileRequest& request, MessageStream& host) {
  const Path path = UserPath(request.path());
  switch (request.kind()) {
    case FileRequest::STAT:
      break;
    case FileRequest::LIST:
      co_return co_await SendListing(path, request.recursive(), host);
    case FileRequest::READ:
      co_return co_await SendContents(path, request.offset(), host);
    case FileRequest::WRITE:
      co_await ReceiveContents(
          path, request.has_mode() ? std::optional(request.mode()) : std::nullopt, host);
      break;
    case FileRequest::MAKE_FOLDER:
    case FileRequest::LINK:
    case FileRequest::MOVE:
    case FileRequest::REMOVE:
      AsUser(path, [&] { ChangeFile(request, path); });
      break;
    case FileRequest::WATCH: {
      FolderWatch watch(path, request.recursive());
      co_await SendInfo(path, host);
      co_await Race(watch.Report(host),
                    host.Receive<Input>());  // Which ends when the host hangs up.
      co_return;
    }
    default:
      Fail(Code::kInvalidArgument, "this VM's agent is too old for the request");
  }
  if (request.kind() == FileRequest::REMOVE) co_return;
  co_await SendInfo(request.kind() == FileRequest::MOVE ? UserPath(request.target()) : path, host);
}

}  // namespace bulkhead::guest
