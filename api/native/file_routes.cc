#include "api/native/event_stream.h"
#include "api/native/routes.h"
#include "api/workspace.h"
#include "base/text.h"
#include "base/utf8.h"

namespace bulkhead {
namespace {

using guest::FileRequest;

std::string PathParameter(const Call& call, const std::string& name) {
  const std::string path = call.Text(name).value_or("");
  if (path.empty() || !IsUtf8(path))
    Fail(Code::kInvalidArgument, "`{}` must be given, in UTF-8", name);
  return path;
}

guest::Request AboutFile(const Call& call, FileRequest::Kind kind) {
  guest::Request request;
  request.mutable_file()->set_kind(kind);
  request.mutable_file()->set_path(PathParameter(call, "path"));
  request.mutable_file()->set_recursive(call.Flag("recursive", false));
  return request;
}

Task<AgentCall> AskAgent(Call& call, guest::Request request) {
  request.mutable_file()->set_user(ToValidUtf8(call.Text("user").value_or("")));
  co_return co_await AgentCall::Start(call.system.sandboxes, call.SandboxInPath(), request);
}

Task<HttpResponse> ReplyWithFile(AgentCall agent) {
  co_return co_await Reply(200, co_await AwaitFileInfo(std::move(agent)));
}

template <FileRequest::Kind kKind>
Task<HttpResponse> ActOnFile(Call& call) {
  guest::Request request = AboutFile(call, kKind);
  if (kKind == FileRequest::LINK) request.mutable_file()->set_target(PathParameter(call, "target"));
  co_return co_await ReplyWithFile(co_await AskAgent(call, request));
}

Task<HttpResponse> ListFiles(Call& call) {
  guest::Request request = AboutFile(call, FileRequest::LIST);
  request.mutable_file()->set_depth(std::min<uint64_t>(call.Number("depth", 0), UINT32_MAX));
  AgentCall agent = co_await AskAgent(call, request);
  co_return co_await Reply(200, (co_await agent.Finish()).entries());
}

Task<HttpResponse> MoveFile(Call& call) {
  const auto move = co_await call.Body<MoveRequest>();
  if (move.from().empty() || move.to().empty())
    Fail(Code::kInvalidArgument, R"(a move needs "from" and "to")");
  guest::Request request;
  request.mutable_file()->set_kind(FileRequest::MOVE);
  request.mutable_file()->set_path(move.from());
  request.mutable_file()->set_target(move.to());
  co_return co_await ReplyWithFile(co_await AskAgent(call, request));
}

// A download that breaks off lacks its last chunk, so no client takes it for whole.
Task<HttpResponse> DownloadFile(Call& call) {
  guest::Request request = AboutFile(call, FileRequest::READ);
  request.mutable_file()->set_offset(call.Number("offset", 0));
  const auto agent = std::make_shared<AgentCall>(co_await AskAgent(call, request));
  if (!co_await agent->NextSoon()) Fail(Code::kConflict, "the sandbox's agent sent no file");
  HttpResponse response;
  response.head.headers.Add("Content-Type", "application/octet-stream");
  response.stream = [agent](const HttpResponse::Emit& emit) -> Task<> {
    while (const auto event = co_await agent->NextSoon()) co_await emit(event->file().data());
  };
  co_return response;
}

Task<HttpResponse> UploadFile(Call& call) {
  guest::Request request = AboutFile(call, FileRequest::WRITE);
  if (const auto text = call.Text("mode")) {
    uint32_t mode = 0;
    const char* const end = text->data() + text->size();
    if (text->empty() || std::from_chars(text->data(), end, mode, 8).ptr != end) {
      Fail(Code::kInvalidArgument, "`mode` is {}; it must be octal, such as 755", Quote(*text));
    }
    request.mutable_file()->set_mode(mode);
  }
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
  co_await agent->NextSoon();  // Once the reply has begun, no change is missed.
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
