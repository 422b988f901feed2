#include "base/tls/channel.h"

#include "base/io/fd_stream.h"
#include "base/tls/stream.h"

namespace bulkhead {
namespace {

class TlsChannel final : public Stream {
 public:
  TlsChannel(Fd socket, OpenSsl<SSL> session)
      : socket_(std::move(socket)), tls_(socket_, std::move(session)) {}

  Task<> Handshake() { return tls_.Handshake(); }
  Task<std::string> Read() override { return tls_.Read(); }
  Task<> Write(std::string_view bytes) override { return tls_.Write(bytes); }
  void CloseWrite() override { tls_.CloseWrite(); }

 private:
  FdStream socket_;
  TlsStream tls_;
};

}  // namespace

Task<std::unique_ptr<Stream>> OpenChannel(Fd socket, OpenSsl<SSL> session) {
  if (!session) co_return std::make_unique<FdStream>(std::move(socket));
  auto channel = std::make_unique<TlsChannel>(std::move(socket), std::move(session));
  co_await channel->Handshake();
  co_return channel;
}

}  // namespace bulkhead
