#include "base/io/socket.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

// A socket address holds 107 bytes, so the folder is named by a descriptor.
Fd UnixSocketAt(const Path& path, int (*attach)(int, const sockaddr*, socklen_t)) {
  const Fd folder = OpenFile(path.parent_path(), O_PATH | O_DIRECTORY);
  sockaddr_un address{.sun_family = AF_UNIX};
  Format("/proc/self/fd/{}/{}", folder.get(), path.filename().native())
      .copy(address.sun_path, sizeof address.sun_path - 1);
  Fd socket(
      Checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket"));
  if (attach(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) < 0) {
    const int error = errno;
    FailWithErrno("use the socket " + Quote(path.native()), error);
  }
  return socket;
}

}  // namespace

Endpoint Endpoint::Parse(std::string_view text, std::optional<uint16_t> default_port) {
  std::string_view host = text;
  std::optional<uint16_t> port = default_port;
  if (const size_t colon = text.rfind(':'); colon != text.npos && !text.ends_with(']')) {
    host = text.substr(0, colon);
    port = ParseNumber<uint16_t>(text.substr(colon + 1));
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || !port) Fail(Code::kInvalidArgument, "{} is not HOST:PORT", Quote(text));
  return {std::string(host), *port};
}

std::string Endpoint::ToString() const {
  return host.find(':') == host.npos ? Format("{}:{}", host, port) : Format("[{}]:{}", host, port);
}

Fd ListenUnix(const Path& path) {
  unlink(path.c_str());
  Fd socket = UnixSocketAt(path, bind);
  Checked(listen(socket.get(), SOMAXCONN), "listen");
  return socket;
}

Fd ConnectUnix(const Path& path) { return UnixSocketAt(path, connect); }

std::pair<Fd, Fd> SocketPair() {
  std::array<int, 2> ends{};
  Checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

Task<Fd> Accept(FdStream& listener) {
  for (;;) {
    if (Fd socket(accept4(listener.fd(), nullptr, nullptr, SOCK_CLOEXEC)); socket) {
      const int on = 1;
      setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      co_return socket;
    }
    if (errno == EAGAIN) {
      co_await listener.Readable();
    } else {
      co_await Sleep(10ms);  // Out of descriptors, or the client gave up: both pass.
    }
  }
}

Task<> ServeConnections(Fd listener, size_t limit, std::function<Task<>(Fd)> serve) {
  FdStream incoming(std::move(listener));
  TaskSet connections;
  for (;;) {
    co_await connections.Join(limit - 1);
    connections.Spawn(serve(co_await Accept(incoming)));
  }
}

}  // namespace bulkhead
