#include "base/http/request.h"

#include <bit>

#include "base/async/combinators.h"
#include "base/messages.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

// The number of connections bounds these well enough, and they must get through at any time.
constexpr size_t kSmallRequestPart = 16_KiB;
// A client that sends less than this within the grace has stalled.
constexpr size_t kBodySlice = 64_KiB;
// A part of a body is copied a few times on its way to a guest.
constexpr size_t kCopiesOfPart = 4;

size_t MemoryOf(const HttpRequest& request) {
  constexpr size_t kPerEntry = 128;
  size_t bytes = 4 * request.head.target.size() + kPerEntry * request.query.size();
  for (const auto& [name, value] : request.head.headers.fields)
    bytes += kPerEntry + 2 * (name.size() + value.size());
  return bytes;
}

void RequireBodyWithin(size_t limit, uint64_t size) {
  if (size > limit)
    Fail(Code::kTooLarge, "the body is over the limit of {:g} MiB",
         static_cast<double>(limit) / 1_MiB);
}

}  // namespace

HttpRequest::HttpRequest(RequestHead request_head, HttpReader& reader, Stream& connection,
                         ConnectionBudget::Share& share)
    : head(std::move(request_head)),
      path(Cut(head.target, '?').first),
      query(ParseQuery(Cut(head.target, '?').second)),
      reader_(reader),
      connection_(connection),
      share_(share) {
  if (const size_t bytes = MemoryOf(*this); bytes > kSmallRequestPart)
    head_memory_.emplace(memory(), Reservation::kRevocable).Set(bytes);
}

// A slow client holds only the body's own size. The larger sum is held while the server works.
Task<std::string> HttpRequest::ReadBody(size_t limit, size_t copies) {
  const std::optional<uint64_t> length = reader_.content_length();
  RequireBodyWithin(limit, length.value_or(0));
  Reservation upload(share_.upload_memory());
  Reservation& reserved = body_memory_.emplace(memory(), Reservation::kRevocable);
  std::string body;
  do {
    const size_t room = length.value_or(
        body.empty() ? 0 : std::min(std::bit_ceil(body.size() + 2 * kBodySlice), limit));
    if (room > kSmallRequestPart) {
      co_await upload.Grow(room);
      co_await reserved.Grow(room);
      body.reserve(room);
    }
  } while (co_await ReadSlice(body, limit));
  const bool binary = head.headers.Get("Content-Type").value_or("").ends_with("protobuf");
  co_await reserved.Grow(MemoryToParse(body, binary, copies));
  co_return body;
}

// Whether the body goes on. The first slice is short, since it may be read on trust.
Task<bool> HttpRequest::ReadSlice(std::string& body, size_t limit) {
  const auto waiting = share_.AwaitClient();
  const size_t goal = body.empty() ? kSmallRequestPart : body.size() + kBodySlice;
  while (body.size() < goal && !reader_.done()) {
    const std::string part = co_await ReadPart(share_.stall_limit());
    RequireBodyWithin(limit, body.size() + part.size());
    body += part;
  }
  co_return !reader_.done();
}

Task<std::string> HttpRequest::ReadSome() { return ReadSome(share_.stall_limit()); }

Task<std::string> HttpRequest::ReadSome(Duration patience, size_t held) {
  if (!body_memory_) body_memory_.emplace(memory(), Reservation::kRevocable);
  co_await body_memory_->Grow(kCopiesOfPart * held);
  body_memory_->Set(kCopiesOfPart * held);
  const auto waiting = share_.AwaitClient();
  std::string part = co_await ReadPart(patience);
  body_memory_->Set(kCopiesOfPart * (held + part.size()));
  co_return part;
}

Task<std::string> HttpRequest::ReadPart(Duration patience) {
  if (!std::exchange(invited_, true) &&
      EqualsIgnoringCase(head.headers.Get("Expect").value_or(""), "100-continue")) {
    co_await connection_.Write(Serialize(ResponseHead{.status = 100}));
  }
  co_return co_await WithDeadline(patience, "the next part of the request", reader_.ReadBody());
}

}  // namespace bulkhead
