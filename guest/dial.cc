#include "guest/dial.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/defer.h"
#include "base/io/fd_stream.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {
namespace {

// On loopback a connection is made or refused at once, unless the server's backlog is full.
template <class Address>
Fd TryConnect(int family, const Address& address) {
  Fd socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval patience{.tv_usec = 200'000};
  setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  return connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0
             ? std::move(socket)
             : Fd();
}

}  // namespace

Task<> ServeDial(uint32_t port, MessageStream& host) {
  Fd socket = TryConnect(AF_INET, sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}});
  if (!socket)
    socket = TryConnect(AF_INET6, sockaddr_in6{AF_INET6, htons(port), 0, in6addr_loopback});
  if (!socket) Fail(Code::kNotFound, "nothing in the sandbox accepts connections on port {}", port);
  FdStream server(std::move(socket));
  BufferedReader from_server(server);
  co_await host.Send(Event());
  const Defer no_more_events([&] { host.stream().CloseWrite(); });
  co_await Splice(host.reader(), host.stream(), from_server, server);
}

}  // namespace bulkhead::guest
