// An HTTP/1.1 server with routes, keep-alive and streamed replies.
#pragma once

#include <functional>

#include "base/clock.h"
#include "base/error.h"
#include "base/http/crowd.h"
#include "base/http/reader.h"

namespace bulkhead {

class TlsIdentity;

class HttpRequest {
 public:
  HttpRequest(RequestHead request_head, HttpReader& reader, Stream& connection, Crowd::Seat& seat);

  // kTooLarge as soon as the body is known to be over `limit`.
  Task<std::string> ReadBody(size_t limit);
  // Or else the next part of it; none at the end.
  Task<std::string> ReadSome();
  // The same, for a body that may rightly fall silent, such as a process's input. `held` is how
  // much of it the caller is keeping meanwhile.
  Task<std::string> ReadSome(Duration patience, size_t held = 0);
  // Until the reply has ended, so that no tenant's long requests take every connection.
  void ChargeTo(const std::string& tenant) { seat_.ChargeTo(tenant); }

  RequestHead head;
  std::string path;
  std::map<std::string, std::string> query;
  std::map<std::string, std::string> captures;  // What the route's {names} matched.

 private:
  Task<> InviteBody();
  Task<std::string> ReadPart(Duration patience);

  HttpReader& reader_;
  Stream& connection_;
  Crowd::Seat& seat_;
  bool invited_ = false;
};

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
Task<> ServeHttp(Fd listener, const Router& router, Crowd::Limits limits = {},
                 const TlsIdentity* tls = nullptr);

}  // namespace bulkhead
