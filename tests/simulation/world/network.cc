#include "tests/simulation/world/network.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/async/combinators.h"
#include "tests/simulation/world/world.h"

namespace bulkhead::simulation {

void Wire::Send(std::function<void()> arrive, Loss loss) {
  World& world = TheWorld();
  Trouble& lossy = world.network.at(host_).lossy;
  if (loss == Loss::kPossible && lossy.active() && world.chance.OneIn(4) && lossy.Strikes())
    return world.history.Trace(Format("{} loses a message", host_));
  last_arrival_ = std::max(last_arrival_, Now() + world.network.Latency(host_));
  world.clock.At(last_arrival_, std::move(arrive));
}

Duration Network::Latency(const std::string& host) {
  Chance& chance = TheWorld().chance;
  if (at(host).slow.Strikes()) return chance.Between(0s, chance.OneIn(8) ? 8s : 1s);
  return chance.Between(20us, chance.OneIn(50) ? 20ms : 400us);
}

Fd Network::Listen(Endpoint endpoint) {
  if (endpoint.port == 0) endpoint.port = next_port_++;
  return ListenUnix(folder_ / endpoint.ToString());
}

Endpoint Network::EndpointOf(const Fd& listener) {
  sockaddr_un address{};
  socklen_t size = sizeof address;
  Checked(getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size),
          "read a socket's address");
  return Endpoint::Parse(Path(address.sun_path).filename().native());
}

Task<Fd> Network::Connect(Endpoint endpoint) {
  co_await Travel(endpoint.host);
  Fd server;
  try {
    server = ConnectUnix(folder_ / endpoint.ToString());
  } catch (const Error&) {
    Fail(Code::kUnavailable, "cannot connect to {}: Connection refused", endpoint.ToString());
  }
  auto [near, far] = SocketPair();
  relays_[endpoint.host].Spawn(Relay(endpoint.host, std::move(far), std::move(server)));
  co_return std::move(near);
}

bool Network::BreakConnections(const std::string& host) {
  const bool any = !relays_[host].empty();
  relays_[host].Cancel();
  return any;
}

Task<> Network::Relay(std::string host, Fd client, Fd server) {
  FdStream one(std::move(client));
  FdStream other(std::move(server));
  co_await Failure(All(Carry(host, one, other), Carry(host, other, one)));
}

Task<> Network::Carry(const std::string& host, Stream& from, Stream& to) {
  for (bool more = true; more;) {
    const std::string bytes = co_await from.Read();
    co_await Travel(host);
    TheWorld().history.Trace(Format("a connection to {} carries bytes", host));
    co_await to.Write(bytes);
    more = !bytes.empty();
  }
  to.CloseWrite();
}

Task<> Network::Travel(const std::string& host) {
  co_await Sleep(Latency(host));
  while (at(host).cut_from_the_rest.Strikes()) co_await Sleep(200ms);
}

}  // namespace bulkhead::simulation
