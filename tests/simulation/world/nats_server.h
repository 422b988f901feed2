// A NATS server in memory.
#pragma once

#include <list>
#include <memory>

#include "base/clients/nats.h"
#include "tests/simulation/world/network.h"

namespace bulkhead::simulation {

class JetStreamServer;

// With NATS's wildcards, `*` and `>`.
bool SubjectMatches(std::string_view pattern, std::string_view subject);

class NatsServer {
 public:
  // One connection of a client.
  struct Session {
    std::string host;
    std::function<void(uint64_t subscription, NatsMessage)> deliver;
    std::map<uint64_t, std::string> interests;  // By subscription.
    Wire up{host};
    Wire down{host};
    Event closed;
  };

  NatsServer();
  ~NatsServer();

  // Nothing while the host is cut off, or the server is down.
  std::shared_ptr<Session> Accept(const std::string& host);
  void Close(Session& session);
  // A client's message arrives.
  void Receive(NatsMessage message);

  // To whoever listens on `subject`, which need not be the message's. Says whether anybody does.
  bool Route(std::string_view subject, const NatsMessage& message);

  // Closes the host's connections.
  void Disconnect(const std::string& host);
  // It keeps its streams, and forgets its connections and consumers.
  void Crash();

  Trouble down;
  Trouble disk_full;

 private:
  std::list<std::shared_ptr<Session>> sessions_;
  std::unique_ptr<JetStreamServer> jetstream_;
};

}  // namespace bulkhead::simulation
