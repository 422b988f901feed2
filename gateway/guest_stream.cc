#include "gateway/guest_stream.h"

#include "base/async/combinators.h"
#include "base/bytes.h"
#include "base/text/text.h"
#include "gateway/policy/refusal.h"
#include "schemas/gateway.pb.h"

namespace bulkhead::gateway {
namespace {

constexpr size_t kMaxDialBytes = 1024;
// A guest that has finished sending may be waiting for an answer, or may have closed its socket.
constexpr Duration kHalfClosedTimeout = 60s;

}  // namespace

GuestStream::GuestStream(std::unique_ptr<Stream> stream)
    : messages_(std::move(stream), kMaxDialBytes) {}

Task<Destination> GuestStream::ReadDestination() {
  const Dial dial = co_await messages_.Expect<Dial>();
  const std::optional<Host> host = Host::Parse(dial.host());
  if (!host || dial.port() == 0 || dial.port() > 65535) {
    Refuse(AuditEvent::MALFORMED, "{}, port {}, is no destination", Quote(dial.host()),
           dial.port());
  }
  co_return Destination{*host, static_cast<uint16_t>(dial.port())};
}

Task<> GuestStream::Watch(Duration idle_timeout) {
  co_await Failure(Race(ReadAhead(), FallIdle(idle_timeout)));
}

Task<std::string> GuestStream::Read() {
  while (ahead_.empty() && !ended_) co_await filled_.Wait();
  emptied_.Notify();
  co_return std::exchange(ahead_, {});
}

Task<> GuestStream::Write(std::string_view bytes) {
  last_moved_ = Now();
  co_await messages_.stream().Write(bytes);
  // Lets the link send this now. Otherwise we would fill the window before the guest saw any of it,
  // and each of us would wait while the other worked.
  if (bytes.size() >= 16_KiB) co_await Yield();
}

Task<> GuestStream::ReadAhead() {
  while (!ended_) {
    std::string bytes = co_await messages_.reader().Read();
    last_moved_ = Now();
    ended_ = bytes.empty();
    ahead_ = ahead_.empty() ? std::move(bytes) : ahead_ + bytes;
    filled_.Notify();
    while (!ahead_.empty()) co_await emptied_.Wait();
  }
  hung_up_.Notify();
  co_await Forever();
}

Task<> GuestStream::FallIdle(Duration timeout) {
  for (;;) {
    const Time deadline = last_moved_ + (ended_ ? std::min(timeout, kHalfClosedTimeout) : timeout);
    if (Now() >= deadline) co_return;
    co_await Within(deadline - Now(), hung_up_);
  }
}

}  // namespace bulkhead::gateway
