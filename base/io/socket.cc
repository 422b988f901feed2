#include "base/io/socket.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/async/task_set.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

using AddressList = std::unique_ptr<addrinfo, decltype([](addrinfo* list) { freeaddrinfo(list); })>;

AddressList LookUp(const Endpoint& endpoint, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  const int error =
      getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &list);
  if (error != 0 && !(flags & AI_NUMERICHOST)) {
    Fail(Code::kUnavailable, "cannot resolve {}: {}", Quote(endpoint.host), gai_strerror(error));
  }
  return AddressList(list);
}

Fd NewSocket(int family) {
  return Fd(
      Checked(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket"));
}

void Enable(const Fd& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

// Returns 0 or the errno.
Task<int> ConnectTo(const Fd& socket, const addrinfo& address) {
  if (connect(socket.get(), address.ai_addr, address.ai_addrlen) == 0) co_return 0;
  if (errno != EINPROGRESS) co_return errno;
  FdStream watcher(Duplicate(socket));
  co_await watcher.Writable();
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  co_return error;
}

// A socket address holds 107 bytes, so the folder is named by a descriptor.
Fd UnixSocketAt(const Path& path, int (*attach)(int, const sockaddr*, socklen_t)) {
  const Fd folder = OpenFile(path.parent_path(), O_PATH | O_DIRECTORY);
  sockaddr_un address{.sun_family = AF_UNIX};
  Format("/proc/self/fd/{}/{}", folder.get(), path.filename().native())
      .copy(address.sun_path, sizeof address.sun_path - 1);
  Fd socket = NewSocket(AF_UNIX);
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

Fd Listen(std::string_view address) {
  if (const auto [scheme, rest] = Cut(address, ':'); scheme == "fd") {
    const int inherited = ParseNumber<int>(rest).value_or(-1);
    Checked(fcntl(inherited, F_SETFD, FD_CLOEXEC), "use the inherited socket");
    return Fd(inherited);
  }
  const std::string action = Format("listen on {}", address);
  const AddressList list = LookUp(Endpoint::Parse(address), AI_PASSIVE);
  Fd socket = NewSocket(list->ai_family);
  Enable(socket, SOL_SOCKET, SO_REUSEADDR);
  Checked(bind(socket.get(), list->ai_addr, list->ai_addrlen), action);
  Checked(listen(socket.get(), SOMAXCONN), action);
  return socket;
}

Endpoint LocalEndpoint(const Fd& socket) {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  Checked(getsockname(socket.get(), address, &size), "read a socket's address");
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), ParseNumber<uint16_t>(port.data()).value_or(0)};
}

Task<Fd> Connect(Endpoint endpoint) {
  AddressList list = LookUp(endpoint, AI_NUMERICHOST);
  if (!list) list = co_await Offload([endpoint] { return LookUp(endpoint, 0); });
  int error = 0;
  for (const addrinfo* address = list.get(); address; address = address->ai_next) {
    Fd socket = NewSocket(address->ai_family);
    Enable(socket, IPPROTO_TCP, TCP_NODELAY);
    error = co_await ConnectTo(socket, *address);
    if (error == 0) co_return socket;
  }
  Fail(Code::kUnavailable, "cannot connect to {}: {}", endpoint.ToString(),
       std::generic_category().message(error));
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
      Enable(socket, IPPROTO_TCP, TCP_NODELAY);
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
