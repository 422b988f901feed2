// The part of socket.h that knows of addresses and names.
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>

#include "base/async/offload.h"
#include "base/error.h"
#include "base/io/socket.h"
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

}  // namespace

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

}  // namespace bulkhead
