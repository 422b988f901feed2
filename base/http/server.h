// An HTTP/1.1 server with routes, keep-alive and streamed replies.
#pragma once

#include <functional>

#include "base/clock.h"
#include "base/error.h"
#include "base/http/request.h"

namespace bulkhead {

class TlsIdentity;

struct HttpResponse {
  using Emit = std::function<Task<>(std::string_view)>;

  static HttpResponse Text(int status, std::string text);
  static HttpResponse Json(int status, std::string json);
  // The one place where an error's code becomes a status.
  static HttpResponse ForError(const Error& error);

  ResponseHead head;
  std::string body;
  // If set, produces the body bit by bit. It is cancelled or fails when the client has gone.
  std::function<Task<>(const Emit&)> stream;
  // The memory that `stream` keeps throughout, and that piles up behind it while its client does
  // not read. The usual source is a guest, which may send two windows of a link ahead.
  size_t held = 0;
  size_t backlog = 768_KiB;
  // If set, has the connection once the head is sent, as after an upgrade.
  std::function<Task<>(BufferedReader&, Stream&)> take_over;
};

// A handler reports failure by throwing.
using HttpHandler = std::function<Task<HttpResponse>(HttpRequest&)>;

class Router {
 public:
  struct Route {
    std::string method;
    std::string pattern;
    HttpHandler handler;
  };

  // A segment of `pattern` in braces matches any one segment: "/v1/jobs/{id}". A last one like
  // "{path...}" matches the rest, which is not decoded. The method "*" matches any.
  void Add(std::string method, std::string pattern, HttpHandler handler);
  // The requests that `applies` to go to `handler`, whatever their path.
  void Divert(std::function<bool(const HttpRequest&)> applies, HttpHandler handler);
  Task<HttpResponse> Handle(HttpRequest& request) const;

  const std::vector<Route>& routes() const { return routes_; }

 private:
  std::vector<std::pair<std::function<bool(const HttpRequest&)>, HttpHandler>> diversions_;
  std::vector<Route> routes_;
};

// Runs until it is cancelled. With `tls`, that is all it speaks.
Task<> ServeHttp(Fd listener, const Router& router, ConnectionBudget::Limits limits = {},
                 const TlsIdentity* tls = nullptr);

}  // namespace bulkhead
