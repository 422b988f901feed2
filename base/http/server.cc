#include "base/http/server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <span>

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "base/bytes.h"
#include "base/json/writer.h"
#include "base/log.h"
#include "base/text/text.h"
#include "base/tls/context.h"
#include "base/tls/stream.h"

namespace bulkhead {
namespace {

constexpr Duration kIdleLimit = 120s;
constexpr size_t kSlice = 64_KiB;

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
  if (!path.starts_with(pattern.substr(0, pattern.find("/{")))) return std::nullopt;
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
  HttpConnection(Stream& stream, ConnectionBudget::Share& share, const Router& router)
      : stream_(stream), share_(share), router_(router) {}

  Task<> Serve() {
    // A new client has no reason to be silent, whereas an old one may be between requests.
    for (Duration idle = share_.stall_limit(); co_await ServeRequest(idle);) idle = kIdleLimit;
    // Closing with a request unread would reset the connection, and take our reply with it.
    stream_.CloseWrite();
    const auto waiting = share_.AwaitClient();
    co_await Within(10s, DiscardInput());
  }

 private:
  // However slowly its bytes trickle in, a head has one deadline.
  Task<std::optional<RequestHead>> ReadHead(Duration idle) {
    share_.Discharge();
    const auto waiting = share_.AwaitClient();
    if (input_.buffered().empty() && !(co_await Within(idle, input_.Fill())).value_or(false))
      co_return std::nullopt;
    Reservation unfinished(share_.memory());
    if (input_.buffered().find("\r\n\r\n") == std::string_view::npos) unfinished.Set(2 * kSlice);
    co_return (co_await Within(share_.stall_limit(), reader_.ReadRequest())).value_or(std::nullopt);
  }

  // Whether the connection can take another.
  Task<bool> ServeRequest(Duration idle) {
    HttpResponse response;
    bool reusable = false;
    bool head_only = false;
    bool chunked = false;
    try {
      auto head = co_await ReadHead(idle);
      if (!head) co_return false;
      head_only = head->method == "HEAD";
      chunked = head->version >= 11;
      HttpRequest request(std::move(*head), reader_, stream_, share_);
      response = co_await Handle(request);
      reusable = chunked && reader_.keep_alive() && reader_.done();
    } catch (const Error& error) {
      response = HttpResponse::ForError(error);
    }
    if (response.take_over) {
      co_await Send(Serialize(response.head));
      co_await response.take_over(input_, stream_);
      co_return false;
    }
    head_only |= response.head.status == 204 || response.head.status == 304;
    if (!reusable) response.head.headers.Add("Connection", "close");
    Reservation held(share_.memory());
    held.Set(response.held);
    if (!response.stream || head_only) {
      co_await WriteWhole(response, head_only);
    } else if (co_await Race(WriteStreamed(response, chunked), reader_.AwaitHangUp()) == 1) {
      co_return false;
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
    if (!response.stream && response.head.status != 204)
      response.head.headers.Add("Content-Length", std::to_string(response.body.size()));
    std::string head = Serialize(response.head);
    if (head_only) response.body.clear();
    if (response.body.size() < kSlice) head += std::exchange(response.body, {});  // One packet.
    co_await Send(head);
    co_await Send(response.body);
  }

  Task<> WriteStreamed(HttpResponse& response, bool chunked) {
    if (chunked) response.head.headers.Add("Transfer-Encoding", "chunked");
    co_await Send(Serialize(response.head));
    const HttpResponse::Emit emit = [&](std::string_view data) -> Task<> {
      if (data.empty()) co_return;
      if (!chunked) co_return co_await Send(data, response.backlog);
      Reservation uncut(share_.memory());
      if (data.size() > kSlice) uncut.Set(data.size());
      for (size_t at = 0; at < data.size(); at += kSlice)
        co_await Send(HttpChunk(data.substr(at, kSlice)), response.backlog);
    };
    co_await response.stream(emit);
    if (chunked) co_await Send(HttpChunk({}));
  }

  Task<> Send(std::string_view bytes, size_t backlog = 0) {
    Reservation unsent(share_.memory());
    unsent.Set(bytes.size());
    for (size_t at = 0; at < bytes.size(); at += kSlice) {
      const auto waiting = share_.AwaitClient();
      bool written = false;
      const auto write = [&]() -> Task<> {
        co_await stream_.Write(bytes.substr(at, kSlice));
        written = true;
      };
      // This starts once the write has ended or had to wait.
      const auto watch = [&]() -> Task<> {
        if (!written) unsent.Set(bytes.size() + backlog);
        co_await Sleep(share_.stall_limit());
        Fail(Code::kTimedOut, "the client has stopped reading");
      };
      co_await Race(write(), watch());
    }
  }

  Task<> DiscardInput() {
    while (!(co_await input_.Read()).empty()) {
    }
  }

  Stream& stream_;
  ConnectionBudget::Share& share_;
  BufferedReader input_{stream_};
  HttpReader reader_{input_};
  const Router& router_;
};

Task<> ServeSocket(Fd socket, ConnectionBudget::Share& share, const Router& router,
                   const TlsIdentity* identity) {
  // Or the kernel would keep megabytes for each client that does not read.
  const int most_unsent = kSlice;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &most_unsent, sizeof(most_unsent));
  FdStream plain(std::move(socket));
  std::optional<TlsStream> tls;
  if (identity) {
    const auto waiting = share.AwaitClient();
    tls.emplace(plain, identity->NewSession());
    co_await WithDeadline(share.stall_limit(), "the TLS handshake", tls->Handshake());
  }
  HttpConnection connection(tls ? static_cast<Stream&>(*tls) : plain, share, router);
  co_await connection.Serve();
}

}  // namespace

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
  const JsonValue detail = {{"code", CodeName(error.code())}, {"message", error.what()}};
  HttpResponse response = Json(StatusFor(error.code()), WriteJson({{"error", detail}}));
  Headers& headers = response.head.headers;
  if (error.code() == Code::kExhausted || error.transient()) headers.Add("Retry-After", "1");
  if (error.code() == Code::kUnauthenticated) headers.Add("WWW-Authenticate", "Bearer");
  return response;
}

void Router::Add(std::string method, std::string pattern, HttpHandler handler) {
  routes_.push_back({std::move(method), std::move(pattern), std::move(handler)});
}

void Router::Divert(std::function<bool(const HttpRequest&)> applies, HttpHandler handler) {
  diversions_.emplace_back(std::move(applies), std::move(handler));
}

Task<HttpResponse> Router::Handle(HttpRequest& request) const {
  for (const auto& [applies, handler] : diversions_) {
    if (applies(request)) co_return co_await handler(request);
  }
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

Task<> ServeHttp(Fd listener, const Router& router, ConnectionBudget::Limits limits,
                 const TlsIdentity* tls) {
  FdStream incoming(std::move(listener));
  ConnectionBudget budget(limits);
  TaskSet connections;
  const auto serve = [&](Fd socket, std::unique_ptr<ConnectionBudget::Share> share) -> Task<> {
    // A failure only means that the client went away.
    co_await Race(Failure(ServeSocket(std::move(socket), *share, router, tls)), share->Lost());
  };
  for (;;) {
    Fd socket = co_await Accept(incoming);
    std::unique_ptr<ConnectionBudget::Share> share = co_await budget.Admit();
    connections.Spawn(serve(std::move(socket), std::move(share)));
  }
}

}  // namespace bulkhead
