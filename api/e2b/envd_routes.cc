// What E2B's guest agent serves in plain HTTP: /files, /health and /envs.
#include "api/e2b/multipart.h"
#include "api/e2b/visit.h"
#include "base/crypto.h"
#include "base/inflater.h"
#include "base/json/writer.h"
#include "base/sha256.h"
#include "base/text/base64.h"
#include "base/text/utf8.h"

namespace bulkhead::e2b {
namespace {

using guest::FileRequest;

constexpr size_t kMostFilesAtOnce = 10'000;

// The SHA-256 in it, in hexadecimal.
std::string DigestInSignature(std::string_view signature) {
  // A "+" that a client did not escape has become a space.
  const std::string given = ReplaceAll(signature, " ", "+");
  const auto digest = given.starts_with("v1_") ? FromBase64(given.substr(3) + '=') : std::nullopt;
  if (!digest || digest->size() != crypto_hash_sha256_BYTES)
    Fail(Code::kUnauthenticated, "invalid signature");
  return Hex(*digest);
}

Task<Visit> AdmitBySignature(Routes& routes, HttpRequest& request) {
  System& system = routes.system();
  auto& query = request.query;
  const std::string digest = DigestInSignature(query["signature"]);
  std::string suffix;
  if (const std::string& text = query["signature_expiration"]; !text.empty()) {
    const int64_t expiry = ParseNumber<int64_t>(text).value_or(0);
    if (expiry < WallNow().time_since_epoch() / 1s)
      Fail(Code::kUnauthenticated, "signature is already expired");
    suffix = Format(":{}", expiry);
  }
  Sha256 prefix;  // Hashed once, so that a long path makes no try dearer.
  prefix.Add(Format("{}:{}:{}:", query["path"], request.head.method == "POST" ? "write" : "read",
                    query["username"]));
  const Signers::Signs signs = [&](const std::string& token) {
    Sha256 whole = prefix;
    whole.Add(token + suffix);
    return !token.empty() && EqualInConstantTime(digest, whole.Finish());
  };
  const std::optional<Address> address = Address::Of(request.head.headers, system.config);
  if (const auto signer = co_await routes.signers().Find(
          address ? std::optional(address->id) : std::nullopt, signs)) {
    const Tenant& tenant = signer->sandbox.tenant;
    const auto holder = co_await system.callers.Find(tenant, signer->key_id);
    const auto record = co_await system.store.sandboxes.Find(signer->sandbox);
    if (holder && record && signs(TokenOf(record->value.sandbox(), TokenKind::kAgent, *holder)))
      co_return Visit::Of(system, request, tenant, record->value, holder);
  }
  Fail(Code::kUnauthenticated, "invalid signature, or its key was revoked or its sandbox is gone");
}

Task<HttpResponse> ServeEnvd(Routes& routes, HttpRequest& request,
                             Task<HttpResponse> (*handler)(const Visit&)) {
  const bool is_signed = request.path == "/files" && request.query.contains("signature");
  const Visit visit = co_await (is_signed ? AdmitBySignature(routes, request)
                                          : Visit::ByToken(routes.system(), request));
  co_return co_await visit.Guard(handler(visit));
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
Task<HttpResponse> Download(const Visit& visit) {
  HttpRequest& request = visit.http;
  const auto range = ParseRange(request.head.headers.Get("Range").value_or(""));
  guest::Request read =
      FileRequestFor(FileRequest::READ, request.query["path"], request.query["username"]);
  if (range) read.mutable_file()->set_offset(range->first);
  const auto agent = std::make_shared<AgentCall>(co_await visit.Ask(std::move(read)));
  const std::optional<guest::Event> first = co_await agent->NextWithTimeout();
  if (!first || first->entries().entries().empty())
    Fail(Code::kConflict, "the sandbox's agent sent no file");

  HttpResponse response{.head = {.headers = DownloadHeaders()}};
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
  response.stream = [agent, wanted](const HttpResponse::Emit& emit) -> Task<> {
    for (uint64_t left = wanted; left > 0;) {
      const std::optional<guest::Event> event = co_await agent->NextWithTimeout();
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

JsonValue ObjectOf(const google::protobuf::Map<std::string, std::string>& strings) {
  return std::map<std::string, std::string>(strings.begin(), strings.end());
}

std::string DescribeWritten(const FileInfo& info) {
  JsonValue entry = {
      {"name", Path(info.path()).filename().native()}, {"type", "file"}, {"path", info.path()}};
  if (!info.metadata().empty()) entry["metadata"] = ObjectOf(info.metadata());
  return WriteJson(entry);
}

class Upload {
 public:
  explicit Upload(const Visit& visit) : visit_(visit), request_(visit.http) {}

  Task<HttpResponse> Receive() {
    const auto error = co_await Failure(ReceiveAll());
    if (!error) co_return HttpResponse::Json(200, SpliceJsonArray(written_));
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
    agent.PassThrough(Code::kExhausted);
    writing_ = true;
    const FileInfo info = co_await SendContents(std::move(agent), std::move(contents));
    if (info.ByteSizeLong() > 16_KiB) Fail(Code::kConflict, "the sandbox's agent is broken");
    writing_ = false;
    written_bytes_ += written_.emplace_back(DescribeWritten(info)).size();
    co_await memory_.Grow(2 * written_bytes_);  // The reply is a copy.
  }

  const Visit& visit_;
  HttpRequest& request_;
  std::vector<std::string> written_;
  size_t written_bytes_ = 0;
  AnswerMemory memory_{request_.memory()};
  bool writing_ = false;  // So what is exhausted is the guest's disk.
};

Task<HttpResponse> ReceiveUpload(const Visit& visit) {
  Upload upload(visit);
  co_return co_await upload.Receive();
}

Task<HttpResponse> CheckHealth(const Visit& visit) {
  co_await visit.ReachAgent();
  co_return NoContent();
}

Task<HttpResponse> ListVariables(const Visit& visit) {
  google::protobuf::Map<std::string, std::string> variables;
  AddSandboxVariables(visit.sandbox, variables);
  co_return HttpResponse::Json(200, WriteJson(ObjectOf(variables)));
}

}  // namespace

void AddEnvdRoutes(Routes& routes) {
  const auto add = [&routes](const std::string& method, const std::string& path, auto handler) {
    routes.AddKeyless(method, path, [&routes, handler](HttpRequest& request) {
      return AsProxy(ServeEnvd(routes, request, handler));
    });
  };
  add("GET", "/files", Download);
  add("POST", "/files", ReceiveUpload);
  add("GET", "/health", CheckHealth);
  add("GET", "/envs", ListVariables);
}

}  // namespace bulkhead::e2b
