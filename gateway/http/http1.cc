#include "gateway/http/http1.h"

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead::gateway {
namespace {

constexpr std::string_view kAnnounceChunks = "Transfer-Encoding: chunked\r\n";
constexpr int kMaxInterimResponses = 16;

template <class Head>
std::string SerializeFramed(const Head& head, bool chunked) {
  std::string wire = Serialize(head);
  return chunked ? wire.insert(wire.size() - 2, kAnnounceChunks) : wire;
}

}  // namespace

Task<std::string> Http1Connection::Read() {
  if (upgraded_) co_return co_await input_.Read();
  if (std::exchange(owes_continue_, false)) co_await stream_.Write("HTTP/1.1 100 Continue\r\n\r\n");
  co_return co_await reader_.ReadBody();
}

Task<> Http1Connection::Write(std::string_view bytes) {
  if (bytes.empty()) co_return;
  if (framing_ == Framing::kChunked) {
    std::string chunk = Format("{:x}\r\n", bytes.size());
    chunk.reserve(chunk.size() + bytes.size() + 2);
    co_return co_await stream_.Write(chunk.append(bytes).append("\r\n"));
  }
  if (framing_ == Framing::kCounted) {
    if (bytes.size() > unwritten_) Fail(Code::kUnavailable, "a body is longer than it said");
    unwritten_ -= bytes.size();
  }
  co_await stream_.Write(bytes);
}

Task<> Http1Connection::Finish(Headers) {
  if (unwritten_ > 0) Fail(Code::kUnavailable, "a body is shorter than it said");
  if (framing_ == Framing::kChunked) co_await stream_.Write("0\r\n\r\n");
  if (framing_ == Framing::kUntilClose) stream_.CloseWrite();
  finished_ = true;
}

bool Http1Connection::BeginBody(const Headers& headers, bool with_body, bool may_chunk) {
  const auto length = ParseNumber<uint64_t>(headers.Get("Content-Length").value_or(""));
  finished_ = !with_body;
  unwritten_ = with_body && !upgraded_ ? length.value_or(0) : 0;
  if (upgraded_) {
    framing_ = Framing::kUntilClose;
  } else if (!with_body || length) {
    framing_ = Framing::kCounted;
  } else {
    framing_ = may_chunk ? Framing::kChunked : Framing::kUntilClose;
  }
  return framing_ == Framing::kChunked;
}

bool Http1Connection::reusable() const {
  return finished_ && framing_ != Framing::kUntilClose && reader_.done() && reader_.keep_alive();
}

Task<bool> Http1Server::Next() {
  if (!std::exchange(first_, false) && (closing_ || !connection_.reusable())) co_return false;
  connection_.finished_ = false;
  try {
    std::optional<RequestHead> head = co_await connection_.reader_.ReadRequest();
    if (!head) co_return false;
    request = std::move(*head);
  } catch (const Error& error) {
    if (error.transient()) throw;
    request = {};
    defect = error.what();
  }
  version_1_0_ = request.version < 11;
  has_body = defect.empty() && !connection_.reader_.done();
  connection_.owes_continue_ = has_body && !version_1_0_ && request.headers.Get("Expect");
  co_return true;
}

Task<> Http1Server::Respond(ResponseHead head, bool with_body) {
  connection_.upgraded_ = head.status == 101;
  // A client that still waits to be asked for its body may or may not send it now.
  const bool body_in_doubt = std::exchange(connection_.owes_continue_, false);
  closing_ = body_in_doubt || version_1_0_ || !defect.empty() ||
             !connection_.reader_.keep_alive() || head.headers.Get("Connection");
  if (closing_ && !head.headers.Get("Connection")) head.headers.Add("Connection", "close");
  const bool chunked = connection_.BeginBody(head.headers, with_body, !version_1_0_);
  co_await connection_.stream_.Write(SerializeFramed(head, chunked));
}

Task<> Http1Client::Send(const RequestHead& head, bool with_body) {
  asked_head_ = head.method == "HEAD";
  answered_ = false;
  const bool chunked = connection_.BeginBody(head.headers, with_body, /*may_chunk=*/true);
  co_await connection_.stream_.Write(SerializeFramed(head, chunked));
}

Task<ResponseHead> Http1Client::Receive() {
  for (int interim = 0; interim < kMaxInterimResponses; ++interim) {
    ResponseHead head = co_await connection_.reader_.ReadResponse(asked_head_);
    if (head.status < 200 && head.status != 101) continue;
    connection_.upgraded_ = head.status == 101;
    if (connection_.upgraded_) connection_.BeginBody({}, true, false);
    answered_ = true;
    co_return head;
  }
  Fail(Code::kUnavailable, "the origin sends one interim response after another");
}

bool Http1Client::reusable() const {
  return answered_ && connection_.reusable() && connection_.input_.buffered().empty();
}

}  // namespace bulkhead::gateway
