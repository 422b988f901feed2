#include "guest/platform/microvm/port.h"

#include <fcntl.h>
#include <sys/socket.h>
// After sys/socket.h, which it needs.
#include <linux/vm_sockets.h>

#include <algorithm>

#include "base/async/combinators.h"
#include "base/io/fd_stream.h"
#include "base/io/files.h"
#include "base/io/socket.h"
#include "base/text/text.h"
#include "model/vsock_ports.h"

namespace bulkhead::guest {
namespace {

// Ports appear, and get their names, some time after their driver is loaded.
std::optional<Path> FindPort(std::string_view name) {
  for (const auto& port : std::filesystem::directory_iterator("/sys/class/virtio-ports")) {
    const Path label = port.path() / "name";
    if (Exists(label) && Trim(ReadFile(label)) == name) return "/dev" / port.path().filename();
  }
  return std::nullopt;
}

Task<> ServeSerialPort(std::string name, Link& link) {
  std::optional<Path> device;
  while (!(device = FindPort(name))) co_await Sleep(5ms);
  FdStream port(OpenFile(*device, O_RDWR));
  // A port without a host reads as ended, and offers nothing to wait on.
  for (Duration pause = 2ms;; co_await Sleep(pause)) {
    const Stopwatch served;
    co_await link.Serve(port);
    pause = served.Elapsed() > 100ms ? 2ms : std::min<Duration>(pause * 2, 100ms);
  }
}

bool HasVsock() {
  const std::filesystem::directory_iterator devices("/sys/bus/virtio/devices");
  return std::any_of(begin(devices), end(devices), [](const auto& device) {
    return Trim(ReadFile(device.path() / "device")) == "0x0013";
  });
}

Fd ListenVsock(uint32_t port) {
  Fd listener(Checked(socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a vsock"));
  const sockaddr_vm address{.svm_family = AF_VSOCK, .svm_port = port, .svm_cid = VMADDR_CID_ANY};
  Checked(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          "bind a vsock");
  Checked(listen(listener.get(), SOMAXCONN), "listen");
  return listener;
}

// Both listen from the first call on: the host connects the egress channel before it asks for a
// network, and would not try again if it were refused.
Fd VsockListener(const std::string& name) {
  static const Fd control = ListenVsock(kControlVsockPort);
  static const Fd egress = ListenVsock(kEgressVsockPort);
  return Duplicate(name == "control" ? control : egress);
}

Task<> ServeConnection(Fd connection, Link& link) {
  FdStream channel(std::move(connection));
  co_await link.Serve(channel);
}

// The host has given up a connection once it makes another, whether or not we were told.
Task<> ServeVsock(Fd socket, Link& link) {
  FdStream listener(std::move(socket));
  for (Fd connection = co_await Accept(listener);;) {
    std::optional<Fd> next;
    co_await Race(ServeConnection(std::move(connection), link),
                  StoreResult(Accept(listener), next));
    connection = next ? std::move(*next) : co_await Accept(listener);
  }
}

}  // namespace

Task<> ServePort(std::string name, Link& link) {
  return HasVsock() ? ServeVsock(VsockListener(name), link)
                    : ServeSerialPort(std::move(name), link);
}

}  // namespace bulkhead::guest
