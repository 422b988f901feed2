#include <sys/stat.h>

#include "api/client/workspace.h"
#include "api/guest_content.h"
#include "api/native/event_stream.h"
#include "api/native/routes.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

namespace bulkhead {
namespace {

using guest::FileRequest;

guest::Request AboutFile(const Call& call, FileRequest::Kind kind) {
  guest::Request request;
  request.mutable_file()->set_kind(kind);
  request.mutable_file()->set_path(call.FilePath("path"));
  request.mutable_file()->set_recursive(call.Flag("recursive", false));
  return request;
}

void SetMode(const Call& call, FileRequest& request) {
  if (const std::optional<uint32_t> mode = call.FileMode()) request.set_mode(*mode);
}

Task<AgentCall> AskAgent(Call& call, guest::Request request) {
  request.mutable_file()->set_user(ToValidUtf8(call.Text("user").value_or("")));
  co_return co_await call.AskAgent(request);
}

// Nothing if it cannot be found, which the request that follows will explain.
Task<std::optional<FileInfo>> FindInGuest(Call& call, std::string path) {
  guest::Request request;
  request.mutable_file()->set_kind(FileRequest::STAT);
  request.mutable_file()->set_path(path);
  std::optional<FileInfo> info;
  const auto error =
      co_await Failure(StoreResult(AwaitFileInfo(co_await AskAgent(call, request)), info));
  if (error && error->transient()) throw Error(*error);
  co_return info;
}

Task<HttpResponse> ReplyWithFile(AgentCall agent) {
  co_return co_await Reply(200, co_await AwaitFileInfo(std::move(agent)));
}

template <FileRequest::Kind kKind>
Task<HttpResponse> ActOnFile(Call& call) {
  guest::Request request = AboutFile(call, kKind);
  if (kKind == FileRequest::LINK) request.mutable_file()->set_target(call.FilePath("target"));
  if (kKind == FileRequest::MAKE_FOLDER) SetMode(call, *request.mutable_file());
  co_return co_await ReplyWithFile(co_await AskAgent(call, request));
}

// As for `ls`, a file's listing is the file.
Task<HttpResponse> ListFiles(Call& call) {
  guest::Request request = AboutFile(call, FileRequest::LIST);
  request.mutable_file()->set_depth(std::min<uint64_t>(call.Number("depth", 0), UINT32_MAX));
  const std::optional<FileInfo> top = co_await FindInGuest(call, request.file().path());
  if (top && !LeadsToFolder(*top)) request.mutable_file()->set_kind(FileRequest::STAT);
  AgentCall agent = co_await AskAgent(call, request);
  AnswerMemory memory(call.http.memory());
  co_return co_await Reply(200, (co_await agent.Gather(memory)).entries());
}

// As for `mv`, a folder that exists is moved into.
Task<HttpResponse> MoveFile(Call& call) {
  const auto move = co_await call.Body<MoveRequest>();
  if (move.from().empty() || move.to().empty())
    Fail(Code::kInvalidArgument, R"(a move needs "from" and "to")");
  guest::Request request;
  request.mutable_file()->set_kind(FileRequest::MOVE);
  request.mutable_file()->set_path(move.from());
  Path to = move.to();
  if (const auto there = co_await FindInGuest(call, to); there && LeadsToFolder(*there))
    to /= (Path(move.from()) / "").parent_path().filename();
  request.mutable_file()->set_target(to);
  co_return co_await ReplyWithFile(co_await AskAgent(call, request));
}

// A download that breaks off lacks its last chunk, so no client takes it for whole.
Task<HttpResponse> DownloadFile(Call& call) {
  guest::Request request = AboutFile(call, FileRequest::READ);
  request.mutable_file()->set_offset(call.Number("offset", 0));
  const auto agent = std::make_shared<AgentCall>(co_await AskAgent(call, request));
  if (!co_await agent->NextWithTimeout()) Fail(Code::kConflict, "the sandbox's agent sent no file");
  HttpResponse response{.head = {.headers = DownloadHeaders()}};
  response.stream = [agent](const HttpResponse::Emit& emit) -> Task<> {
    while (const auto event = co_await agent->NextWithTimeout())
      co_await emit(event->file().data());
  };
  co_return response;
}

Task<HttpResponse> UploadFile(Call& call) {
  guest::Request request = AboutFile(call, FileRequest::WRITE);
  SetMode(call, *request.mutable_file());
  for (const auto& [name, value] : call.http.query) {
    if (const auto [kind, key] = Cut(name, '.'); kind == "metadata")
      (*request.mutable_file()->mutable_metadata())[ToValidUtf8(key)] = ToValidUtf8(value);
  }
  AgentCall agent = co_await AskAgent(call, request);
  co_return co_await Reply(
      200, co_await SendContents(std::move(agent), [&] { return call.http.ReadSome(); }));
}

Task<HttpResponse> WatchFiles(Call& call) {
  const auto agent =
      std::make_shared<AgentCall>(co_await AskAgent(call, AboutFile(call, FileRequest::WATCH)));
  co_await agent->NextWithTimeout();  // Once the reply has begun, no change is missed.
  co_return AgentEventStream(agent, [](const guest::Event& event) {
    return Serialize(ServerEvent{"change", ToJson(event.change())});
  });
}

}  // namespace

void AddFileRoutes(NativeRoutes& routes) {
  const std::string files = "/v1/sandboxes/{id}/files";
  routes.Add("GET", files, DownloadFile);
  routes.Add("PUT", files, UploadFile);
  routes.Add("DELETE", files, ActOnFile<FileRequest::REMOVE>);
  routes.Add("GET", files + "/stat", ActOnFile<FileRequest::STAT>);
  routes.Add("GET", files + "/list", ListFiles);
  routes.Add("GET", files + "/watch", WatchFiles);
  routes.Add("POST", files + "/mkdir", ActOnFile<FileRequest::MAKE_FOLDER>);
  routes.Add("POST", files + "/symlink", ActOnFile<FileRequest::LINK>);
  routes.Add("POST", files + "/move", MoveFile);
}

}  // namespace bulkhead
