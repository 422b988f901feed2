// What E2B's guest agent serves in plain HTTP: /files, /health and /envs.
#include "api/e2b/multipart.h"
#include "api/e2b/visit.h"
#include "base/base64.h"
#include "base/crypto.h"
#include "base/inflater.h"
#include "base/utf8.h"

namespace bulkhead::e2b {
namespace {

using guest::FileRequest;

constexpr size_t kMostFilesAtOnce = 10'000;

// `operation` is "read" or "write".
Task<Visit> AdmitBySignature(Routes& routes, HttpRequest& request, std::string_view operation) {
  auto& query = request.query;
  const std::string& expiry = query["signature_expiration"];
  if (!expiry.empty() &&
      ParseNumber<int64_t>(expiry).value_or(0) < WallNow().time_since_epoch() / 1s) {
    Fail(Code::kUnauthenticated, "signature is already expired");
  }
  // A "+" that a client did not escape has become a space.
  const std::string given = ReplaceAll(query["signature"], " ", "+");
  const std::string digest =
      given.starts_with("v1_") ? Hex(FromBase64(given.substr(3) + '=').value_or("")) : "";
  const auto signs = [&](const std::string& token) {
    return EqualInConstantTime(
        digest, Sha256Hex(Format("{}:{}:{}:{}{}{}", query["path"], operation, query["username"],
                                 token, expiry.empty() ? "" : ":", expiry)));
  };
  const auto key = co_await routes.directory().FindByAgentToken(signs);
  std::optional<SandboxRecord> record;
  if (key) record = co_await FindRecord(routes.system(), key->tenant.str(), key->id.str());
  if (!record || !signs(record->sandbox().agent_token()))
    Fail(Code::kUnauthenticated, "invalid signature, or its sandbox is gone");
  co_return Visit::Of(routes.system(), request, key->tenant, *record);
}

Task<Visit> AdmitToFiles(Routes& routes, HttpRequest& request, std::string_view operation) {
  return request.query.contains("signature") ? AdmitBySignature(routes, request, operation)
                                             : Visit::ByToken(routes.system(), request);
}

struct ByteRange {
  uint64_t first = 0;
  uint64_t last = UINT64_MAX;
};

// Any other kind may be answered with the whole file.
std::optional<ByteRange> ParseRange(std::string_view header) {
  const auto [unit, range] = Cut(header, '=');
  const auto [from, to] = Cut(range, '-');
  const auto first = ParseNumber<uint64_t>(from);
  const auto last = to.empty() ? UINT64_MAX : ParseNumber<uint64_t>(to);
  if (unit != "bytes" || !first || !last || *first > *last) return std::nullopt;
  return ByteRange{*first, *last};
}

// One that breaks off lacks its last chunk, so no client takes it for whole.
Task<HttpResponse> Download(Routes& routes, HttpRequest& request) {
  const Visit visit = co_await AdmitToFiles(routes, request, "read");
  const auto range = ParseRange(request.head.headers.Get("Range").value_or(""));
  guest::Request read =
      FileRequestFor(FileRequest::READ, request.query["path"], request.query["username"]);
  if (range) read.mutable_file()->set_offset(range->first);
  const auto agent = std::make_shared<AgentCall>(co_await visit.Ask(std::move(read)));
  const std::optional<guest::Event> first = co_await agent->NextSoon();
  if (!first || first->entries().entries().empty())
    Fail(Code::kConflict, "the sandbox's agent sent no file");

  HttpResponse response;
  uint64_t wanted = UINT64_MAX;
  if (range) {
    const double claimed = first->entries().entries(0).size();
    const uint64_t size = claimed > 0 && claimed < 0x1p62 ? static_cast<uint64_t>(claimed) : 0;
    if (range->first >= size) co_return ErrorResponse(416, Format("the file has {} bytes", size));
    const uint64_t last = std::min(range->last, size - 1);
    wanted = last - range->first + 1;
    response.head.status = 206;
    response.head.headers.Add("Content-Range", Format("bytes {}-{}/{}", range->first, last, size));
  }
  // A browser must never run a guest's file as a page of ours.
  response.head.headers.Add("Content-Type", "application/octet-stream");
  response.head.headers.Add("X-Content-Type-Options", "nosniff");
  response.stream = [agent, wanted](const HttpResponse::Emit& emit) -> Task<> {
    for (uint64_t left = wanted; left > 0;) {
      const std::optional<guest::Event> event = co_await agent->NextSoon();
      if (!event) break;
      const std::string_view bytes = std::string_view(event->file().data()).substr(0, left);
      left -= bytes.size();
      co_await emit(bytes);
    }
  };
  co_return response;
}

ByteSource DecodedBody(HttpRequest& request) {
  const std::string coding =
      ToLower(request.head.headers.Get("Content-Encoding").value_or("identity"));
  if (coding == "identity") return [&request] { return request.ReadSome(); };
  if (coding != "gzip")
    Fail(Code::kInvalidArgument, "an upload is plain or gzip, not {}", Quote(coding));
  return [&request, inflater = std::make_shared<Inflater>()]() -> Task<std::string> {
    co_await Yield();  // A little input may keep this busy for long.
    for (;;) {
      if (std::string plain = inflater->Next(); !plain.empty()) co_return plain;
      std::string packed = co_await request.ReadSome();
      if (packed.empty()) break;
      inflater->Feed(std::move(packed));
    }
    if (!inflater->at_boundary()) Fail(Code::kInvalidArgument, "the compressed body was cut short");
    co_return std::string();
  };
}

template <class Map>
std::string JsonObject(const Map& strings) {
  std::vector<std::string> members;
  members.reserve(strings.size());
  for (const auto& [name, value] : strings)
    members.push_back(JsonQuote(name) + ':' + JsonQuote(value));
  return Format("{{{}}}", Join(members, ","));
}

class Upload {
 public:
  explicit Upload(const Visit& visit) : visit_(visit), request_(visit.http) {}

  Task<HttpResponse> Receive() {
    const auto error = co_await Failure(ReceiveAll());
    if (!error) co_return HttpResponse::Json(200, Format("[{}]", Join(written_, ",")));
    if (writing_ && error->code() == Code::kExhausted) co_return ErrorResponse(507, error->what());
    throw Error(*error);
  }

 private:
  Task<> ReceiveAll() {
    const std::string& path = request_.query["path"];
    const std::string_view type = request_.head.headers.Get("Content-Type").value_or("");
    const ByteSource body = DecodedBody(request_);
    if (!ToLower(type).starts_with("multipart/")) co_return co_await Write(path, body);
    MultipartReader form(type, body);
    while (const auto part = co_await form.NextPart()) {
      if (part->name != "file") continue;
      if (!path.empty() && !written_.empty())
        Fail(Code::kInvalidArgument, "with `path`, a form may hold only one file");
      co_await Write(path.empty() ? part->filename : path, [&] { return form.Read(); });
    }
    if (written_.empty()) Fail(Code::kInvalidArgument, R"(the form has no part named "file")");
    co_await body();  // Its end, so that the connection can be kept.
  }

  Task<> Write(std::string path, ByteSource contents) {
    if (path.empty()) Fail(Code::kInvalidArgument, "an upload needs `path`, or a file's name");
    if (written_.size() == kMostFilesAtOnce)
      Fail(Code::kTooLarge, "an upload has at most {} files", kMostFilesAtOnce);
    guest::Request write = FileRequestFor(FileRequest::WRITE, path, request_.query["username"]);
    constexpr std::string_view kPrefix = "x-metadata-";
    for (const auto& [header, value] : request_.head.headers.fields) {
      if (const std::string name = ToLower(header); name.starts_with(kPrefix))
        (*write.mutable_file()->mutable_metadata())[name.substr(kPrefix.size())] =
            ToValidUtf8(value);
    }
    writing_ = false;
    AgentCall agent = co_await visit_.Ask(std::move(write));
    agent.Believe(Code::kExhausted);
    writing_ = true;
    const FileInfo info = co_await SendContents(std::move(agent), std::move(contents));
    if (info.ByteSizeLong() > 16_KiB) Fail(Code::kConflict, "the sandbox's agent is broken");
    written_.push_back(
        Format(R"({{"name":{},"type":"file","path":{}{}}})",
               JsonQuote(Path(info.path()).filename().native()), JsonQuote(info.path()),
               info.metadata().empty() ? "" : R"(,"metadata":)" + JsonObject(info.metadata())));
  }

  const Visit& visit_;
  HttpRequest& request_;
  std::vector<std::string> written_;
  bool writing_ = false;  // So what is exhausted is the guest's disk.
};

Task<HttpResponse> ReceiveUpload(Routes& routes, HttpRequest& request) {
  const Visit visit = co_await AdmitToFiles(routes, request, "write");
  Upload upload(visit);
  co_return co_await upload.Receive();
}

Task<HttpResponse> CheckHealth(Routes& routes, HttpRequest& request) {
  const Visit visit = co_await Visit::ByToken(routes.system(), request);
  co_await visit.ReachAgent();
  co_return NoContent();
}

Task<HttpResponse> ListVariables(Routes& routes, HttpRequest& request) {
  const Visit visit = co_await Visit::ByToken(routes.system(), request);
  google::protobuf::Map<std::string, std::string> variables;
  AddSandboxVariables(visit.sandbox, variables);
  co_return HttpResponse::Json(200, JsonObject(variables));
}

}  // namespace

void AddEnvdRoutes(Routes& routes) {
  const auto add = [&routes](const std::string& method, const std::string& path, auto handler) {
    routes.AddKeyless(method, path, [&routes, handler](HttpRequest& request) {
      return AsProxy(handler(routes, request));
    });
  };
  add("GET", "/files", Download);
  add("POST", "/files", ReceiveUpload);
  add("GET", "/health", CheckHealth);
  add("GET", "/envs", ListVariables);
}

}  // namespace bulkhead::e2b
