#include "gateway/http/http2.h"

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead::gateway {
namespace {

// Leaves out what HTTP/2 says in other ways.
void AppendForHttp2(const Headers& from, Headers& to) {
  for (const auto& [name, value] : from.fields) {
    std::string lower = ToLower(name);
    if (lower != "host" && lower != "connection") to.fields.emplace_back(std::move(lower), value);
  }
}

}  // namespace

Http2Inbound::Http2Inbound(Http2Stream& stream, Headers head) : stream_(stream) {
  has_body = stream.peer_has_body();
  request.version = 20;
  const std::optional<std::string_view> authority = head.Get(":authority");
  std::vector<std::string_view> cookies;
  for (const auto& [name, value] : head.fields) {
    if (name == ":method") {
      request.method = value;
    } else if (name == ":path") {
      request.target = value;
    } else if (name == ":authority") {
      request.headers.Add("Host", value);
    } else if (name == "cookie") {
      cookies.push_back(value);
    } else if (!name.starts_with(':') && !(name == "host" && value == authority)) {
      request.headers.Add(name, value);
    }
  }
  if (!cookies.empty()) request.headers.Add("cookie", Join(cookies, "; "));
}

Task<> Http2Inbound::Respond(ResponseHead head, bool with_body) {
  Headers fields{{{":status", std::to_string(head.status)}}};
  AppendForHttp2(head.headers, fields);
  stream_.Respond(fields, with_body);
  co_return;
}

Task<> Http2Outbound::Send(const RequestHead& head, bool with_body) {
  Headers fields{{{":method", head.method}, {":scheme", "https"}, {":path", head.target}}};
  fields.Add(":authority", head.headers.Get("Host").value());
  AppendForHttp2(head.headers, fields);
  stream_ = session_->Open(fields, with_body);
  co_return;
}

Task<ResponseHead> Http2Outbound::Receive() {
  Headers fields = co_await stream_->ReadHead();
  const int status = ParseNumber<int>(fields.Get(":status").value_or("")).value_or(502);
  fields.Remove(":status");
  has_body = stream_->peer_has_body();
  co_return ResponseHead{status, std::move(fields)};
}

}  // namespace bulkhead::gateway
