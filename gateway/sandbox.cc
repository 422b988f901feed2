#include "gateway/sandbox.h"

#include "base/async/combinators.h"

namespace bulkhead::gateway {
namespace {

// Connections over the limit need streams too, to be told so.
constexpr size_t kSpareStreams = 32;

}  // namespace

Sandbox::Sandbox(const Services& services, Identity identity, Policy policy, EgressReport earlier)
    : context_(services, std::move(identity), std::move(policy), std::move(earlier)),
      link_(Link::Side::kInitiator, services.config.max_connections() + kSpareStreams,
            {.own = Link::kStreamWindow, .peer = Link::kLargestWindow}) {
  acceptor_.Spawn(Discard(Failure(AcceptConnections())));
}

void Sandbox::UseChannel(Fd channel) {
  carrier_.Cancel();
  carrier_.Spawn(Carry(std::move(channel)));
}

void Sandbox::Disconnect() {
  acceptor_.Cancel();
  carrier_.Cancel();
  link_.Close("the sandbox was detached");
}

Task<> Sandbox::Carry(Fd channel) {
  FdStream stream(std::move(channel));
  if (const auto error = co_await Failure(link_.Serve(stream))) {
    enforcer().RecordViolation(error->what());
  }
}

Task<> Sandbox::AcceptConnections() {
  const Config::Gateway& config = context_.services.config;
  TokenBucket pace;
  TaskSet connections;
  for (;;) {
    // Even a refusal costs a handshake, and a stream that the guest resets may linger here.
    co_await connections.Join(config.max_connections() + kSpareStreams);
    while (!pace.TryTake(config.requests_per_second(), Now())) co_await Sleep(1ms);
    connections.Spawn(ServeConnection(context_, co_await link_.Accept()));
  }
}

}  // namespace bulkhead::gateway
