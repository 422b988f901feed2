#include "base/http/server.h"

#include <span>

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/log.h"
#include "base/text.h"

namespace bulkhead {
namespace {

constexpr size_t kMaxConnections = 4096;
constexpr Duration kIdleLimit = 120s;
constexpr Duration kTransferLimit = 10min;

int StatusFor(Code code) {
  switch (code) {
    case Code::kInvalidArgument:
      return 400;
    case Code::kUnauthenticated:
      return 401;
    case Code::kPermissionDenied:
      return 403;
    case Code::kNotFound:
      return 404;
    case Code::kConflict:
      return 409;
    case Code::kTooLarge:
      return 413;
    case Code::kExhausted:
      return 429;
    case Code::kUnavailable:
      return 503;
    case Code::kTimedOut:
      return 504;
    case Code::kDataLoss:
    case Code::kInternal:
      break;
  }
  return 500;
}

std::optional<std::map<std::string, std::string>> Match(std::string_view pattern,
                                                        std::string_view path) {
  auto wanted = Split(pattern, '/');
  auto given = Split(path, '/');
  std::map<std::string, std::string> captures;
  if (const std::string_view last = wanted.back();
      last.ends_with("...}") && given.size() + 1 >= wanted.size()) {
    wanted.pop_back();
    captures.emplace(last.substr(1, last.size() - 5),
                     Join(std::span(given).subspan(wanted.size()), "/"));
    given.resize(wanted.size());
  }
  if (wanted.size() != given.size()) return std::nullopt;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i].starts_with('{') && !given[i].empty()) {
      captures.emplace(wanted[i].substr(1, wanted[i].size() - 2), PercentDecode(given[i]));
    } else if (wanted[i] != given[i]) {
      return std::nullopt;
    }
  }
  return captures;
}

class HttpConnection {
 public:
  HttpConnection(Fd socket, const Router& router) : stream_(std::move(socket)), router_(router) {}

  Task<> Serve() {
    while (co_await ServeRequest()) {
    }
    // Closing with a request unread would reset the connection, and take our reply with it.
    stream_.CloseWrite();
    co_await Within(10s, DiscardInput());
  }

 private:
  // Whether the connection can take another.
  Task<bool> ServeRequest() {
    HttpResponse response;
    bool reusable = false;
    bool head_only = false;
    bool chunked = false;
    try {
      auto head = co_await Within(kIdleLimit, reader_.ReadRequest());
      if (!head || !*head) co_return false;
      head_only = (*head)->method == "HEAD";
      chunked = (*head)->version >= 11;
      HttpRequest request(std::move(**head), reader_, stream_);
      response = co_await Handle(request);
      reusable = chunked && reader_.keep_alive() && reader_.done();
    } catch (const Error& error) {
      response = HttpResponse::ForError(error);
    }
    if (response.take_over) {
      co_await stream_.Write(Serialize(response.head));
      co_await response.take_over(input_, stream_);
      co_return false;
    }
    head_only |= response.head.status == 204 || response.head.status == 304;
    if (!reusable) response.head.headers.Add("Connection", "close");
    if (response.stream && !head_only) {
      co_await WriteStreamed(response, chunked);
    } else {
      co_await WithDeadline(kTransferLimit, "a reply", WriteWhole(response, head_only));
    }
    co_return reusable;
  }

  Task<HttpResponse> Handle(HttpRequest& request) {
    try {
      co_return co_await router_.Handle(request);
    } catch (const std::exception& exception) {
      const auto* known = dynamic_cast<const Error*>(&exception);
      const Error error = known ? *known : Error(Code::kInternal, exception.what());
      if (error.code() == Code::kInternal) {
        LogError("a request failed", {{"path", request.path}, {"error", error.what()}});
      }
      co_return HttpResponse::ForError(error);
    }
  }

  Task<> WriteWhole(HttpResponse& response, bool head_only) {
    if (!response.stream)
      response.head.headers.Add("Content-Length", std::to_string(response.body.size()));
    std::string head = Serialize(response.head);
    if (head_only) response.body.clear();
    if (response.body.size() < 64_KiB) head += std::exchange(response.body, {});  // One packet.
    co_await stream_.Write(head);
    co_await stream_.Write(response.body);
  }

  Task<> WriteStreamed(HttpResponse& response, bool chunked) {
    if (chunked) response.head.headers.Add("Transfer-Encoding", "chunked");
    co_await stream_.Write(Serialize(response.head));
    const HttpResponse::Emit emit = [&](std::string_view data) -> Task<> {
      if (data.empty()) co_return;
      const std::string wire = chunked ? HttpChunk(data) : std::string(data);
      co_await WithDeadline(kTransferLimit, "a reply", stream_.Write(wire));
    };
    co_await response.stream(emit);
    if (chunked) co_await stream_.Write(HttpChunk({}));
  }

  Task<> DiscardInput() {
    while (!(co_await stream_.Read()).empty()) {
    }
  }

  FdStream stream_;
  BufferedReader input_{stream_};
  HttpReader reader_{input_};
  const Router& router_;
};

}  // namespace

HttpRequest::HttpRequest(RequestHead request_head, HttpReader& reader, Stream& connection)
    : head(std::move(request_head)),
      path(Cut(head.target, '?').first),
      query(ParseQuery(Cut(head.target, '?').second)),
      reader_(reader),
      connection_(connection) {}

Task<std::string> HttpRequest::ReadBody(size_t limit) {
  if (reader_.content_length().value_or(0) <= limit) co_await InviteBody();
  co_return co_await WithDeadline(kTransferLimit, "the request", reader_.ReadWholeBody(limit));
}

Task<std::string> HttpRequest::ReadSome() {
  co_await InviteBody();
  co_return co_await WithDeadline(kTransferLimit, "the request", reader_.ReadBody());
}

Task<> HttpRequest::InviteBody() {
  if (!std::exchange(invited_, true) &&
      EqualsIgnoringCase(head.headers.Get("Expect").value_or(""), "100-continue")) {
    co_await connection_.Write(Serialize(ResponseHead{.status = 100}));
  }
}

HttpResponse HttpResponse::Text(int status, std::string text) {
  HttpResponse response{.head = {.status = status}, .body = std::move(text)};
  response.head.headers.Add("Content-Type", "text/plain; charset=utf-8");
  return response;
}

HttpResponse HttpResponse::Json(int status, std::string json) {
  HttpResponse response{.head = {.status = status}, .body = std::move(json) + '\n'};
  response.head.headers.Add("Content-Type", "application/json");
  return response;
}

HttpResponse HttpResponse::ForError(const Error& error) {
  HttpResponse response =
      Json(StatusFor(error.code()), Format(R"({{"error":{{"code":"{}","message":{}}}}})",
                                           CodeName(error.code()), JsonQuote(error.what())));
  Headers& headers = response.head.headers;
  if (error.code() == Code::kExhausted || error.transient()) headers.Add("Retry-After", "1");
  if (error.code() == Code::kUnauthenticated) headers.Add("WWW-Authenticate", "Bearer");
  return response;
}

void Router::Add(std::string method, std::string pattern, HttpHandler handler) {
  routes_.push_back({std::move(method), std::move(pattern), std::move(handler)});
}

Task<HttpResponse> Router::Handle(HttpRequest& request) const {
  const std::string method = request.head.method == "HEAD" ? "GET" : request.head.method;
  std::vector<std::string> allowed;
  for (const Route& route : routes_) {
    auto captures = Match(route.pattern, request.path);
    if (!captures) continue;
    if (route.method == method || route.method == "*") {
      request.captures = std::move(*captures);
      co_return co_await route.handler(request);
    }
    allowed.push_back(route.method);
  }
  if (allowed.empty()) Fail(Code::kNotFound, "there is no route {}", Quote(request.path));
  HttpResponse response = HttpResponse::ForError(
      {Code::kInvalidArgument, Format("{} takes {}", Quote(request.path), Join(allowed, " or "))});
  response.head.status = 405;
  response.head.headers.Add("Allow", Join(allowed, ", "));
  co_return response;
}

Task<> ServeHttp(Fd listener, const Router& router) {
  return ServeConnections(std::move(listener), kMaxConnections, [&router](Fd socket) -> Task<> {
    HttpConnection connection(std::move(socket), router);
    co_await Failure(connection.Serve());  // The client went away.
  });
}

}  // namespace bulkhead
