#include "api/client/workspace.h"
#include "api/e2b/rpc.h"
#include "base/crypto.h"
#include "schemas/e2b_envd.pb.h"

namespace bulkhead::e2b {
namespace {

using guest::FileRequest;

std::string Permissions(FileInfo::Type type, uint32_t mode) {
  std::string text = type == FileInfo::DIRECTORY ? "d" : type == FileInfo::SYMLINK ? "L" : "-";
  for (int bit = 8; bit >= 0; --bit) text += mode >> bit & 1 ? "xwr"[bit % 3] : '-';
  return text;
}

// A link stands for what it leads to, if that exists.
envd::Entry ToEntry(const FileInfo& info) {
  const FileInfo::Type type = info.has_resolved() ? info.resolved().type() : info.type();
  envd::Entry entry;
  entry.set_name(Path(info.path()).filename());
  entry.set_path(info.path());
  entry.set_type(type == FileInfo::DIRECTORY ? envd::Entry::FILE_TYPE_DIRECTORY
                 : type == FileInfo::SYMLINK ? envd::Entry::FILE_TYPE_SYMLINK
                 : type == FileInfo::FILE    ? envd::Entry::FILE_TYPE_FILE
                                             : envd::Entry::FILE_TYPE_UNSPECIFIED);
  entry.set_size(info.size() >= 0 && info.size() < 0x1p62 ? static_cast<int64_t>(info.size()) : 0);
  entry.set_mode((info.has_resolved() ? info.resolved().mode() : info.mode()) & 0777);
  entry.set_permissions(Permissions(info.type(), info.mode()));
  entry.set_owner(info.owner());
  entry.set_group(info.group());
  *entry.mutable_modified_time() = info.modified_at();
  *entry.mutable_metadata() = info.metadata();
  if (info.type() == FileInfo::SYMLINK) {
    entry.set_is_symlink(true);
    entry.set_symlink_target(info.has_resolved() ? info.resolved().path() : info.target());
  }
  return entry;
}

Task<HttpResponse> ReplyWithEntry(const Rpc& rpc, guest::Request request) {
  envd::OneEntry reply;
  *reply.mutable_entry() = ToEntry(co_await AwaitFileInfo(co_await rpc.Ask(std::move(request))));
  co_return co_await Reply(200, std::move(reply));
}

// Unless the file is missing, which is then the answer.
Task<std::optional<FileInfo>> IfThere(const Rpc& rpc, guest::Request request) {
  try {
    co_return co_await AwaitFileInfo(co_await rpc.Ask(std::move(request)));
  } catch (const Error& error) {
    if (error.code() != Code::kNotFound) throw;
  }
  co_return std::nullopt;
}

Task<HttpResponse> Stat(const Rpc& rpc) {
  const auto call = co_await rpc.Read<envd::FileCall>();
  co_return co_await ReplyWithEntry(rpc,
                                    FileRequestFor(FileRequest::STAT, call.path(), rpc.User()));
}

Task<HttpResponse> ListDir(const Rpc& rpc) {
  const auto call = co_await rpc.Read<envd::FileCall>();
  guest::Request request = FileRequestFor(FileRequest::LIST, call.path(), rpc.User());
  request.mutable_file()->set_recursive(true);
  request.mutable_file()->set_depth(std::max(call.depth(), 1U));
  AgentCall agent = co_await rpc.Ask(std::move(request));
  AnswerMemory memory(rpc.http.memory());
  guest::Event listing = co_await agent.Gather(memory);
  const size_t size = listing.ByteSizeLong();
  co_return co_await Reply(200, co_await OffloadIfLarge(size, [listing = std::move(listing)] {
                             std::map<Path, const FileInfo*> depth_first;
                             for (const FileInfo& info : listing.entries().entries())
                               depth_first[info.path()] = &info;
                             envd::Entries reply;
                             for (const auto& [path, info] : depth_first)
                               *reply.add_entries() = ToEntry(*info);
                             return reply;
                           }));
}

Task<HttpResponse> MakeDir(const Rpc& rpc) {
  const auto call = co_await rpc.Read<envd::FileCall>();
  const auto there =
      co_await IfThere(rpc, FileRequestFor(FileRequest::STAT, call.path(), rpc.User()));
  if (!there) {
    co_return co_await ReplyWithEntry(
        rpc, FileRequestFor(FileRequest::MAKE_FOLDER, call.path(), rpc.User()));
  }
  if (ToEntry(*there).type() != envd::Entry::FILE_TYPE_DIRECTORY)
    Fail(Code::kInvalidArgument, "{} exists, and is not a folder", Quote(there->path()));
  co_return HttpResponse::Json(409, R"({"code":"already_exists","message":"the folder exists"})");
}

Task<HttpResponse> Move(const Rpc& rpc) {
  const auto call = co_await rpc.Read<envd::FileCall>();
  if (call.source().empty() || call.destination().empty())
    Fail(Code::kInvalidArgument, "a move needs a source and a destination");
  guest::Request request = FileRequestFor(FileRequest::MOVE, call.source(), rpc.User());
  request.mutable_file()->set_target(GuestPath(call.destination()));
  co_return co_await ReplyWithEntry(rpc, std::move(request));
}

Task<HttpResponse> Remove(const Rpc& rpc) {
  const auto call = co_await rpc.Read<envd::FileCall>();
  if (call.path().empty()) Fail(Code::kInvalidArgument, "name the path to remove");
  guest::Request request = FileRequestFor(FileRequest::REMOVE, call.path(), rpc.User());
  request.mutable_file()->set_recursive(true);
  co_await IfThere(rpc, std::move(request));
  co_return co_await Reply(200, envd::Nothing());
}

envd::Change ToChange(const guest::Notice& notice) {
  using guest::Notice;
  envd::Change change;
  change.set_name(notice.name());
  change.set_type(notice.kind() == Notice::CREATED      ? envd::Change::EVENT_TYPE_CREATE
                  : notice.kind() == Notice::WRITTEN    ? envd::Change::EVENT_TYPE_WRITE
                  : notice.kind() == Notice::REMOVED    ? envd::Change::EVENT_TYPE_REMOVE
                  : notice.kind() == Notice::MOVED_AWAY ? envd::Change::EVENT_TYPE_RENAME
                                                        : envd::Change::EVENT_TYPE_CHMOD);
  if (notice.has_entry()) *change.mutable_entry() = ToEntry(notice.entry());
  return change;
}

std::string ChangeFrames(const guest::Event& event) {
  std::string frames;
  envd::FolderNews news;
  for (const guest::Notice& notice : event.notices().notices()) {
    *news.mutable_filesystem() = ToChange(notice);
    frames += Frame(news);
  }
  return frames;
}

Task<AgentCall> AskObserver(const Rpc& rpc, FileRequest::Kind kind, envd::FileCall call) {
  guest::Request request = FileRequestFor(kind, call.path(), rpc.User());
  request.mutable_file()->set_recursive(call.recursive());
  request.mutable_file()->set_with_entries(call.include_entry());
  request.mutable_file()->set_target(call.watcher_id());
  co_return co_await rpc.Ask(std::move(request));
}

Task<HttpResponse> WatchDir(const Rpc& rpc) {
  AgentCall agent =
      co_await AskObserver(rpc, FileRequest::OBSERVE, co_await rpc.Read<envd::FileCall>());
  const guest::Event first = (co_await agent.NextWithTimeout()).value_or(guest::Event());
  envd::FolderNews started;
  started.mutable_start();
  envd::FolderNews keepalive;
  keepalive.mutable_keepalive();
  co_return StreamResponse(rpc, {std::move(agent), Frame(started) + ChangeFrames(first),
                                 Frame(keepalive), ChangeFrames});
}

Task<HttpResponse> CreateWatcher(const Rpc& rpc) {
  auto call = co_await rpc.Read<envd::FileCall>();
  envd::Watcher watcher;
  watcher.set_watcher_id(RandomHex(8));
  call.set_watcher_id(watcher.watcher_id());
  AgentCall agent = co_await AskObserver(rpc, FileRequest::START_OBSERVER, call);
  co_await agent.Finish();
  co_return co_await Reply(200, std::move(watcher));
}

Task<HttpResponse> GetWatcherEvents(const Rpc& rpc) {
  AgentCall agent =
      co_await AskObserver(rpc, FileRequest::POLL_OBSERVER, co_await rpc.Read<envd::FileCall>());
  AnswerMemory memory(rpc.http.memory());
  const guest::Event all = co_await agent.Gather(memory);
  envd::Changes changes;
  for (const guest::Notice& notice : all.notices().notices())
    *changes.add_events() = ToChange(notice);
  co_return co_await Reply(200, std::move(changes));
}

Task<HttpResponse> RemoveWatcher(const Rpc& rpc) {
  AgentCall agent =
      co_await AskObserver(rpc, FileRequest::STOP_OBSERVER, co_await rpc.Read<envd::FileCall>());
  co_await agent.Finish();
  co_return co_await Reply(200, envd::Nothing());
}

}  // namespace

void AddFilesystemService(Routes& routes) {
  const std::string service = "/filesystem.Filesystem/";
  AddRpc(routes, service + "Stat", Stat);
  AddRpc(routes, service + "ListDir", ListDir);
  AddRpc(routes, service + "MakeDir", MakeDir);
  AddRpc(routes, service + "Move", Move);
  AddRpc(routes, service + "Remove", Remove);
  AddRpc(routes, service + "WatchDir", WatchDir);
  AddRpc(routes, service + "CreateWatcher", CreateWatcher);
  AddRpc(routes, service + "GetWatcherEvents", GetWatcherEvents);
  AddRpc(routes, service + "RemoveWatcher", RemoveWatcher);
}

}  // namespace bulkhead::e2b
