#include "guest/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <deque>
#include <set>

#include "base/async/combinators.h"
#include "base/defer.h"
#include "base/text.h"
#include "guest/actor.h"
#include "guest/observers.h"
#include "guest/watch.h"

namespace bulkhead::guest {
namespace {

namespace fs = std::filesystem;

class FileServant {
 public:
  FileServant(const FileRequest& request, MessageStream& host)
      : request_(request),
        host_(host),
        actor_(request.user(), request.privileged()),
        path_(actor_.Resolve(request.path())) {}

  // The host sends nothing more to a watch, so a read ends only when it hangs up.
  Task<> Serve() {
    switch (request_.kind()) {
      case FileRequest::STAT:
        break;
      case FileRequest::LIST:
        co_return co_await SendListing();
      case FileRequest::READ:
        co_return co_await SendContents();
      case FileRequest::WRITE:
        co_await ReceiveContents();
        break;
      case FileRequest::MAKE_FOLDER:
        actor_.Do(path_, [&] { fs::create_directories(path_); });
        break;
      case FileRequest::LINK:
        actor_.Do(path_, [&] { MakeLink(); });
        break;
      case FileRequest::MOVE:
        co_return co_await SendInfo(actor_.Do(path_, [&] { return Move(); }));
      case FileRequest::REMOVE:
        co_return actor_.Do(path_, [&] { Remove(); });
      case FileRequest::WATCH: {
        FolderWatch watch(actor_, path_, request_.recursive());
        co_await SendInfo(path_);
        co_return co_await Discard(Race(watch.Report(host_), host_.Receive<Input>()));
      }
      case FileRequest::OBSERVE: {
        Observer observer(request_);
        co_return co_await Discard(Race(observer.Report(host_), host_.Receive<Input>()));
      }
      case FileRequest::START_OBSERVER:
        co_return KeptObservers().Start(request_);
      case FileRequest::POLL_OBSERVER:
        co_return co_await KeptObservers().Poll(request_.target(), host_);
      case FileRequest::STOP_OBSERVER:
        co_return KeptObservers().Stop(request_.target());
      default:
        Fail(Code::kInvalidArgument, "this VM's agent is too old for the request");
    }
    co_await SendInfo(path_);
  }

 private:
  Task<> SendInfo(const Path& path) {
    Event event;
    *event.mutable_entries()->add_entries() = actor_.Inspect(path);
    co_await host_.Send(event);
  }

  Task<> SendListing() {
    Event event;
    for (std::deque<std::pair<Path, uint32_t>> folders = {{path_, 1}}; !folders.empty();
         folders.pop_front()) {
      const Path& folder = folders.front().first;
      const uint32_t depth = folders.front().second;
      const bool descend = request_.recursive() && depth != request_.depth();
      for (const Path& path :
           actor_.Do(folder, [&] { return std::set<Path>(fs::directory_iterator(folder), {}); })) {
        if (std::error_code gone; !fs::exists(fs::symlink_status(path, gone))) continue;
        const FileInfo& info = *event.mutable_entries()->add_entries() = actor_.Inspect(path);
        if (descend && info.type() == FileInfo::DIRECTORY) folders.emplace_back(path, depth + 1);
        if (event.entries().entries_size() < 48) continue;
        co_await host_.Send(event);
        event.Clear();
      }
    }
    if (event.has_entries()) co_await host_.Send(event);
  }

  Task<> SendContents() {
    FdStream file(actor_.Do(path_, [&] { return OpenFile(path_, O_RDONLY | O_NONBLOCK); }));
    if (!fs::is_regular_file(path_))
      Fail(Code::kInvalidArgument, "{} is not a regular file", Quote(path_.native()));
    lseek(file.fd(), static_cast<off_t>(request_.offset()), SEEK_SET);
    co_await SendInfo(fs::weakly_canonical(path_));
    for (Event event; !(*event.mutable_file()->mutable_data() = co_await file.Read()).empty();) {
      co_await host_.Send(event);
    }
  }

  // Beside the file and then over it, so that an upload that breaks off changes nothing.
  Task<> ReceiveContents() {
    const Path path = actor_.Do(path_, [&] { return fs::weakly_canonical(path_); });
    std::string draft;
    const Defer discard([&] { unlink(draft.c_str()); });
    const Fd file = actor_.Do(path, [&] { return MakeDraft(path, draft); });
    for (Input input; (input = co_await host_.Expect<Input>()).has_file();)
      WriteAll(file.get(), input.file().data());
    actor_.Do(path, [&] { fs::rename(draft, path); });
  }

  Fd MakeDraft(const Path& path, std::string& draft) const {
    const std::string action = "write " + Quote(path.native());
    MakeFolder(path.parent_path(), 0755);
    struct stat old{.st_mode = S_IFREG | 0644};
    const bool replaces = stat(path.c_str(), &old) == 0;
    if (replaces) Checked(faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS), action);
    if (!S_ISREG(old.st_mode))
      Fail(Code::kInvalidArgument, "{} is not a regular file", Quote(path.native()));
    draft = path.parent_path() / Format("{}XXXXXX", replaces ? kRevisionPrefix : kDraftPrefix);
    Fd made(Checked(mkostemp(draft.data(), O_CLOEXEC), action));
    for (const auto& [key, value] : request_.metadata()) {
      const std::string name = Format("{}{}", kMetadataPrefix, key);
      if (fsetxattr(made.get(), name.c_str(), value.data(), value.size(), 0) != 0)
        Fail(Code::kInvalidArgument, "the metadata {} does not fit the file", Quote(key));
    }
    fchmod(made.get(), (request_.has_mode() ? request_.mode() : old.st_mode) & 07777);
    return made;
  }

  void MakeLink() const {
    fs::create_directories(path_.parent_path());
    if (fs::is_symlink(path_)) fs::remove(path_);
    fs::create_symlink(request_.target(), path_);
  }

  Path Move() const {
    Path destination = actor_.Resolve(request_.target());
    fs::create_directories(destination.parent_path());
    fs::rename(path_, destination);
    return destination;
  }

  void Remove() const {
    if (request_.recursive() ? fs::remove_all(path_) == 0 : !fs::remove(path_))
      FailWithErrno("remove " + Quote(path_.native()), ENOENT);
  }

  const FileRequest& request_;
  MessageStream& host_;
  Actor actor_;
  const Path path_;
};

}  // namespace

Task<> ServeFileRequest(const FileRequest& request, MessageStream& host) {
  FileServant servant(request, host);
  co_await servant.Serve();
}

}  // namespace bulkhead::guest
