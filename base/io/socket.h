// TCP and Unix sockets.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "base/io/fd_stream.h"
#include "base/io/files.h"

namespace bulkhead {

struct Endpoint {
  // "host:port" or "[ipv6]:port". The port may be left out if there is a default.
  static Endpoint Parse(std::string_view text, std::optional<uint16_t> default_port = {});
  std::string ToString() const;

  std::string host;
  uint16_t port = 0;
};

// `address` is "host:port", or "fd:N" for a listening socket that the process inherited.
Fd Listen(std::string_view address);
Endpoint LocalEndpoint(const Fd& socket);
Task<Fd> Connect(Endpoint endpoint);

// These take paths of any length. Connecting does not wait for the listener to accept.
Fd ListenUnix(const Path& path);
Fd ConnectUnix(const Path& path);
std::pair<Fd, Fd> SocketPair();

Task<Fd> Accept(FdStream& listener);
// Runs `serve` for each connection, at most `limit` at once, until it is cancelled.
Task<> ServeConnections(Fd listener, size_t limit, std::function<Task<>(Fd)> serve);

}  // namespace bulkhead
