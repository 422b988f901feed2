// A NATS connection on the event loop.
//
// NATS.c hands each message through three threads, and blocks in its calls. So the protocol, which
// is small, is spoken here, and all that one round of the loop says goes in one write.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/async/sync.h"
#include "base/clients/nats_protocol.h"
#include "base/clients/server_access.h"
#include "base/clock.h"

namespace bulkhead {

// Connects, and reconnects, for as long as it lives. Nothing is buffered meanwhile: a message that
// is published without a connection is dropped, and a request fails at once.
class Nats {
 public:
  using Handler = std::function<void(NatsMessage)>;
  struct State;

  // Ends when it is destroyed.
  class Subscription {
   public:
    Subscription(std::shared_ptr<State> state, uint64_t id) : state_(std::move(state)), id_(id) {}
    Subscription(Subscription&&) noexcept = default;
    ~Subscription();

   private:
    std::shared_ptr<State> state_;
    uint64_t id_;
  };

  // Bulkhead's own replies stay under a prefix that clients of the queue cannot subscribe to.
  explicit Nats(const ServerAccess& server, std::string inbox_prefix = "_bulkhead.inbox");
  explicit Nats(const std::string& url, std::string inbox_prefix = "_bulkhead.inbox");
  ~Nats();

  bool connected() const;
  Task<> WaitUntilConnected();
  // Counts connections made. What was delivered in an earlier generation may be stale.
  uint64_t generation() const;
  Task<> WaitUntilLost(uint64_t generation);
  size_t max_payload() const;
  // This host's address on the latest connection.
  const std::string& own_host() const;
  // Why a server that was reached turned us away, or we it. Nothing once there is a connection.
  const std::string& refusal() const;

  void Publish(NatsMessage message);
  // kUnavailable without a connection or a responder, and kTimedOut without a reply.
  Task<NatsMessage> Request(NatsMessage message, Duration timeout = 5s);
  // In effect for whatever is published after it on this connection.
  // Of the subscribers in one `group`, only one gets each message.
  [[nodiscard]] Subscription Subscribe(std::string subject, Handler handler,
                                       std::string group = {});
  std::string NewInbox() const;

 private:
  std::shared_ptr<State> state_;
  std::string inbox_prefix_;
  std::string reply_prefix_;
  Subscription replies_;
};

}  // namespace bulkhead
