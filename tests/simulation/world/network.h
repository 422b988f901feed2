// The network between simulated hosts. A host is only a name: no packet leaves the process.
//
// Like TCP, it keeps the order of what one connection carries.
#pragma once

#include <list>
#include <map>

#include "base/async/sync.h"
#include "base/async/task_set.h"
#include "base/clock.h"
#include "base/io/socket.h"
#include "tests/simulation/world/trouble.h"

namespace bulkhead::simulation {

// How one host fares.
struct Weather {
  Trouble cut_from_nats;
  Trouble cut_from_the_rest;  // From Redis, and from those who connect to it.
  Trouble lossy;              // Some of its messages to and from NATS and Redis vanish.
  Trouble slow;               // All that it sends and receives is seconds late.
};

// One direction of a host's connection to NATS or Redis.
class Wire {
 public:
  enum class Loss { kPossible, kNever };

  explicit Wire(std::string host) : host_(std::move(host)) {}

  // What has been sent arrives even if the sender has gone by then.
  void Send(std::function<void()> arrive, Loss loss = Loss::kPossible);

 private:
  std::string host_;
  Time last_arrival_;
};

class Network {
 public:
  explicit Network(Path folder) : folder_(std::move(folder)) {}

  Weather& at(const std::string& host) { return weather_[host]; }
  Duration Latency(const std::string& host);

  // In place of TCP: Unix sockets that are named for their endpoints, joined by a relay.
  Fd Listen(Endpoint endpoint);
  Task<Fd> Connect(Endpoint endpoint);
  static Endpoint EndpointOf(const Fd& listener);
  // Resets all connections to the host, and says whether there were any.
  bool BreakConnections(const std::string& host);

 private:
  Task<> Relay(std::string host, Fd client, Fd server);
  Task<> Carry(const std::string& host, Stream& from, Stream& to);
  Task<> Travel(const std::string& host);

  Path folder_;
  std::map<std::string, Weather> weather_;
  uint16_t next_port_ = 30000;
  std::map<std::string, TaskSet> relays_;  // By the host that listens.
};

}  // namespace bulkhead::simulation
