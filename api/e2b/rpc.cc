#include "api/e2b/rpc.h"

#include "base/json/writer.h"
#include "base/text/base64.h"
#include "base/text/utf8.h"

namespace bulkhead::e2b {
namespace {

constexpr std::string_view kStreamType = "application/connect+json";
constexpr size_t kFrameHeadBytes = 5;
constexpr char kEndFlag = 2;

std::string FrameOf(char flag, std::string_view json) {
  std::string frame(1, flag);
  for (const int shift : {24, 16, 8, 0}) frame += static_cast<char>(json.size() >> shift);
  return frame.append(json);
}

struct RpcCode {
  std::string_view name;
  int status;
};

RpcCode RpcCodeFor(Code code) {
  switch (code) {
    case Code::kInvalidArgument:
    case Code::kTooLarge:
      return {"invalid_argument", 400};
    case Code::kUnauthenticated:
      return {"unauthenticated", 401};
    case Code::kPermissionDenied:
      return {"permission_denied", 403};
    case Code::kNotFound:
      return {"not_found", 404};
    case Code::kConflict:
      return {"failed_precondition", 400};
    case Code::kExhausted:
      return {"resource_exhausted", 429};
    case Code::kUnavailable:
      return {"unavailable", 503};
    case Code::kTimedOut:
      return {"deadline_exceeded", 504};
    case Code::kDataLoss:
    case Code::kInternal:
      break;
  }
  return {"internal", 500};
}

JsonValue RpcError(const Error& error) {
  return {{"code", RpcCodeFor(error.code()).name}, {"message", error.what()}};
}

std::string EndFrame(const std::optional<Error>& error) {
  return FrameOf(kEndFlag, error ? WriteJson({{"error", RpcError(*error)}}) : "{}");
}

HttpResponse FramesResponse(std::string frames) {
  HttpResponse response{.body = std::move(frames)};
  response.head.headers.Add("Content-Type", kStreamType);
  return response;
}

std::string_view MediaType(const HttpRequest& request) {
  return Trim(Cut(request.head.headers.Get("Content-Type").value_or(""), ';').first);
}

// Whatever the handler does, its error is in the form that this kind of call has for it.
Task<HttpResponse> ServeRpc(System& system, HttpRequest& request,
                            Task<HttpResponse> (*handler)(const Rpc&)) {
  const bool streams = MediaType(request) == kStreamType;
  bool admitted = false;
  try {
    const Rpc rpc{co_await Visit::ByToken(system, request)};
    admitted = true;
    if (!streams && MediaType(request) != "application/json")
      co_return ErrorResponse(415, "Bulkhead speaks the Connect protocol only in JSON");
    co_return co_await rpc.Guard(handler(rpc));
  } catch (const Error& error) {
    if (error.code() == Code::kUnavailable) throw;
    co_return admitted&& streams
        ? FramesResponse(EndFrame(error))
        : HttpResponse::Json(RpcCodeFor(error.code()).status, WriteJson(RpcError(error)));
  }
}

// Returns the failure that the stream is to end with. The deadline is looked at between frames,
// since one that was cut in half would spoil the stream.
Task<std::optional<Error>> Carry(Relay& relay, Duration keepalive, Time deadline,
                                 const HttpResponse::Emit& emit) {
  for (std::string frames = relay.opening;;) {
    co_await emit(frames);
    if (Now() >= deadline) co_return Error(Code::kTimedOut, "the call's timeout has passed");
    try {
      const auto next = co_await Within(std::min(keepalive, deadline - Now()), relay.agent.Next());
      if (next && !*next) co_return std::nullopt;
      frames = next ? relay.translate(**next) : relay.keepalive;
    } catch (const Error& error) {
      // The SDKs ask what became of the sandbox only if the connection breaks.
      if (error.code() == Code::kUnavailable) throw;
      co_return error;
    }
  }
}

}  // namespace

std::string Frame(const Message& message) { return FrameOf(0, ToJson(message)); }

std::optional<std::string> FrameDecoder::Next() {
  if (buffer_.size() < kFrameHeadBytes) return std::nullopt;
  if (buffer_[0] != 0) Fail(Code::kInvalidArgument, "a frame must be plain, and not compressed");
  size_t size = 0;
  for (size_t i = 1; i < kFrameHeadBytes; ++i)
    size = size << 8 | static_cast<unsigned char>(buffer_[i]);
  if (size > kMaxRequestBytes) Fail(Code::kTooLarge, "a frame is over the limit of 64 MiB");
  if (buffer_.size() < kFrameHeadBytes + size) return std::nullopt;
  std::string json = buffer_.substr(kFrameHeadBytes, size);
  buffer_ = buffer_.substr(kFrameHeadBytes + size);
  return json;
}

Task<std::string> Rpc::ReadJson() const {
  std::string body = co_await http.ReadBody(kMaxRequestBytes);
  if (MediaType(http) != kStreamType) co_return body;
  FrameDecoder frames;
  frames.Feed(body);
  std::optional<std::string> json = frames.Next();
  if (!json || frames.held() > 0) Fail(Code::kInvalidArgument, "the request must be one frame");
  co_return std::move(*json);
}

std::string Rpc::User() const {
  const auto [scheme, encoded] = Cut(http.head.headers.Get("Authorization").value_or(""), ' ');
  if (!EqualsIgnoringCase(scheme, "Basic")) return "";
  const std::optional<std::string> pair = FromBase64(encoded);
  if (!pair) Fail(Code::kUnauthenticated, "the Authorization header is not Base64");
  return ToValidUtf8(Cut(*pair, ':').first);
}

uint32_t Rpc::TimeoutMs() const {
  const std::string_view text = http.head.headers.Get("Connect-Timeout-Ms").value_or("0");
  const auto milliseconds = ParseNumber<uint64_t>(text);
  if (!milliseconds) Fail(Code::kInvalidArgument, "Connect-Timeout-Ms is {}", Quote(text));
  return *milliseconds > UINT32_MAX ? 0 : static_cast<uint32_t>(*milliseconds);
}

HttpResponse StreamResponse(const Rpc& rpc, Relay relay) {
  const auto asked =
      ParseNumber<int>(rpc.http.head.headers.Get("Keepalive-Ping-Interval").value_or(""));
  const Duration keepalive = std::clamp(asked.value_or(50), 1, 50) * 1s;
  const Time deadline = rpc.TimeoutMs() > 0 ? Now() + rpc.TimeoutMs() * 1ms : Time::max();
  HttpResponse response = FramesResponse({});
  response.stream = [=, shared = std::make_shared<Relay>(std::move(relay))](
                        const HttpResponse::Emit& emit) -> Task<> {
    co_await emit(EndFrame(co_await Carry(*shared, keepalive, deadline, emit)));
  };
  return response;
}

HttpResponse StreamResponse(const Message& only) {
  return FramesResponse(Frame(only) + EndFrame(std::nullopt));
}

void AddRpc(Routes& routes, const std::string& path, Task<HttpResponse> (*handler)(const Rpc&)) {
  routes.AddKeyless("POST", path, [&system = routes.system(), handler](HttpRequest& request) {
    return AsProxy(ServeRpc(system, request, handler));
  });
}

}  // namespace bulkhead::e2b
