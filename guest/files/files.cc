#include "guest/files/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <set>

#include "base/async/combinators.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "guest/files/actor.h"
#include "guest/files/move.h"
#include "guest/files/observers.h"
#include "guest/files/upload.h"
#include "guest/files/watch.h"
#include "guest/processes/standstill.h"

namespace bulkhead::guest {
namespace {

namespace fs = std::filesystem;

class FileRequestHandler {
 public:
  FileRequestHandler(const FileRequest& request, const Layers& layers, MessageStream& host)
      : request_(request),
        layers_(layers),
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
        actor_.Do(path_, [&] { MakeFolders(); });
        break;
      case FileRequest::LINK:
        actor_.Do(path_, [&] { MakeLink(); });
        break;
      case FileRequest::MOVE: {
        RefuseDots("move");
        const Path destination = actor_.Resolve(request_.target());
        actor_.Do(path_, [&] { Move(path_, destination); });
        co_return co_await SendInfo(destination);
      }
      case FileRequest::REMOVE:
        RefuseDots("remove");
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
        Fail(Code::kInvalidArgument, "this VM's agent does not know the request");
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
    Event batch;
    co_await List(ReadFolder(path_), 1, batch);
    if (batch.has_entries()) co_await host_.Send(batch);
  }

  // Like `ls -R`, it goes on past a folder that is closed to the user.
  Task<> List(std::set<Path> paths, uint32_t depth, Event& batch) {
    const bool descend = request_.recursive() && depth != request_.depth();
    for (const Path& path : paths) {
      std::optional<FileInfo> info = actor_.InspectIfThere(path);
      if (!info) continue;
      std::set<Path> inner;
      try {
        if (descend && info->type() == FileInfo::DIRECTORY) inner = ReadFolder(path);
      } catch (const Error& error) {
        info->set_error(ToValidUtf8(error.what()));
      }
      *batch.mutable_entries()->add_entries() = std::move(*info);
      if (batch.entries().entries_size() == 48) co_await host_.Send(std::exchange(batch, {}));
      if (!inner.empty()) co_await List(std::move(inner), depth + 1, batch);
    }
  }

  std::set<Path> ReadFolder(const Path& folder) const {
    return actor_.Do(folder, [&] {
      std::set<Path> paths(fs::directory_iterator(folder), {});
      const std::string action = "enter " + Quote(folder.native());
      Checked(faccessat(AT_FDCWD, folder.c_str(), X_OK, AT_EACCESS), action);
      return paths;
    });
  }

  Task<> SendContents() {
    FdStream file(
        actor_.Do(path_, [&] { return OpenFile(path_, O_RDONLY | O_NONBLOCK | O_NOCTTY); }));
    if (!fs::is_regular_file(path_))
      Fail(Code::kInvalidArgument, "{} is not a regular file", Quote(path_.native()));
    lseek(file.fd(), static_cast<off_t>(request_.offset()), SEEK_SET);
    co_await SendInfo(fs::weakly_canonical(path_));
    for (Event event; !(*event.mutable_file()->mutable_data() = co_await file.Read()).empty();) {
      co_await host_.Send(event);
    }
  }

  Task<> ReceiveContents() {
    Upload upload(request_, actor_, path_, layers_.own);
    for (Input input; (input = co_await host_.Expect<Input>()).has_file();) {
      co_await Standstill::AwaitNone();
      upload.Append(input.file().data());
    }
    co_await upload.Commit();
  }

  void MakeFolders() const {
    if (!fs::create_directories(WithoutLastSlash(path_)) || !request_.has_mode()) return;
    const fs::perms inherited = fs::status(path_).permissions() & fs::perms::set_gid;
    fs::permissions(path_, static_cast<fs::perms>(request_.mode()) | inherited);
  }

  void MakeLink() const {
    fs::create_directories(WithoutLastSlash(path_).parent_path());
    if (fs::is_symlink(path_)) fs::remove(path_);
    fs::create_symlink(request_.target(), path_);
  }

  // As `rm` and `mv` do, since such a path is more likely a slip than meant.
  void RefuseDots(std::string_view verb) const {
    if (const Path last = WithoutLastSlash(request_.path()).filename(); last == "." || last == "..")
      Fail(Code::kInvalidArgument, "cannot {} {}; give its name", verb, Quote(request_.path()));
  }

  // Nothing within a folder goes unless the folder itself can.
  void Remove() const {
    const std::string action = "remove " + Quote(path_.native());
    if (std::remove(path_.c_str()) == 0) return;
    if (errno != ENOTEMPTY || !request_.recursive()) FailWithErrno(action);
    fs::remove_all(path_);
  }

  const FileRequest& request_;
  const Layers& layers_;
  MessageStream& host_;
  Actor actor_;
  const Path path_;
};

}  // namespace

Task<> ServeFileRequest(const FileRequest& request, const Layers& layers, MessageStream& host) {
  FileRequestHandler handler(request, layers, host);
  co_await handler.Serve();
}

}  // namespace bulkhead::guest
