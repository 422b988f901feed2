#include "guest/egress/network.h"

#include <arpa/inet.h>

#include <array>

#include "base/async/combinators.h"
#include "base/io/socket.h"
#include "guest/egress/trust.h"
#include "guest/platform/platform.h"
#include "model/egress/dial.h"

namespace bulkhead::guest {
namespace {

constexpr const char* kNameServer = "127.0.0.53";  // As the image's resolv.conf says.
constexpr size_t kMaxCapturedConnections = 4096;
constexpr Duration kPatienceForGateway = 5s;

Fd BoundSocket(int type, const char* address, uint16_t port) {
  Fd socket(Checked(::socket(AF_INET, type | SOCK_CLOEXEC, 0), "make a socket"));
  const sockaddr_in local{AF_INET, htons(port), {inet_addr(address)}};
  Checked(bind(socket.get(), reinterpret_cast<const sockaddr*>(&local), sizeof local), "bind");
  return socket;
}

}  // namespace

Network::Network(std::string_view ca_certificate) : variables_(TrustAuthority(ca_certificate)) {
  Fd listener = BoundSocket(SOCK_STREAM, "127.0.0.1", 0);
  Checked(listen(listener.get(), SOMAXCONN), "listen");
  Fd name_server = BoundSocket(SOCK_DGRAM, kNameServer, 53);
  capture_ = platform().CaptureConnections(listener, name_server);
  tasks_.Spawn(platform().ServeChannel("egress", link_));
  tasks_.Spawn(AnswerQueries(std::move(name_server)));
  tasks_.Spawn(ServeConnections(std::move(listener), kMaxCapturedConnections,
                                [this](Fd connection) { return Carry(std::move(connection)); }));
}

Task<> Network::AnswerQueries(Fd socket) {
  FdStream server(std::move(socket));
  for (std::array<char, 512> query{};; co_await server.Readable()) {
    sockaddr client{};
    // With IP_PKTINFO, this has the address that was asked, and so makes the reply come from it.
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in_pktinfo))> control{};
    iovec bytes{query.data(), query.size()};
    msghdr message{&client, sizeof client, &bytes, 1, control.data(), control.size()};
    const ssize_t count = recvmsg(server.fd(), &message, 0);
    if (count < 0) continue;
    if (auto reply = names_.Answer({query.data(), static_cast<size_t>(count)})) {
      bytes = {reply->data(), reply->size()};
      sendmsg(server.fd(), &message, 0);
    }
  }
}

Task<> Network::Carry(Fd connection) {
  const sockaddr_in wanted = capture_->DestinationOf(connection);

  FdStream program(std::move(connection));
  const std::string host = names_.HostAt(ntohl(wanted.sin_addr.s_addr));
  if (!co_await Failure(Relay(program, host, ntohs(wanted.sin_port)))) co_return;
  // A reset, so that the program does not take what it has for the whole.
  const linger abort{.l_onoff = 1};
  setsockopt(program.fd(), SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
}

Task<> Network::Relay(Stream& program, std::string host, uint16_t port) {
  // A gateway that has just started would reset any stream that is older than its hello.
  for (const Stopwatch waited; !link_.connected(); co_await Sleep(10ms)) {
    if (waited.Elapsed() > kPatienceForGateway) Fail(Code::kUnavailable, "there is no gateway");
  }
  const std::unique_ptr<Stream> gateway = link_.Open();
  co_await gateway->Write(egress::DialPreamble(host, port));
  co_await All(Copy(program, *gateway), Copy(*gateway, program));
}

}  // namespace bulkhead::guest
