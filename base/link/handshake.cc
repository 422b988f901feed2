#include "base/link/handshake.h"

#include <openssl/obj_mac.h>

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/tls/certificate.h"
#include "base/tls/channel.h"

namespace bulkhead {

Handshake::Handshake(bool tls) : pass_{.token = RandomHex(20)} {
  if (!tls) return;
  key_ = NewKey();
  // It is trusted for as long as it is published, whatever its dates say.
  certificate_ = Sign({"Bulkhead link", 36500, {{NID_basic_constraints, "critical,CA:FALSE"}}},
                      *key_, nullptr, *key_);
  pass_.certificate = ToPem(*certificate_);
}

Task<std::unique_ptr<Stream>> Handshake::Admit(Fd socket) const {
  return WithDeadline(5s, "showing the token", Greet(std::move(socket)));
}

Task<std::unique_ptr<Stream>> Handshake::Greet(Fd socket) const {
  OpenSsl<SSL> session = key_ ? server_.NewSession(*certificate_, *key_) : nullptr;
  std::unique_ptr<Stream> channel = co_await OpenChannel(std::move(socket), std::move(session));
  const auto token = co_await BufferedReader(*channel).ReadLine(256);
  if (!token || !EqualInConstantTime(*token, pass_.token)) {
    Fail(Code::kUnauthenticated, "the caller has the wrong token");
  }
  co_await channel->Write("ok\n");
  co_return channel;
}

Task<std::unique_ptr<Stream>> Connect(Endpoint listener, Handshake::Pass pass) {
  OpenSsl<SSL> session;
  if (!pass.certificate.empty()) session = NewPinnedSession(*CertificateFromPem(pass.certificate));
  Fd socket = co_await Connect(listener);
  std::unique_ptr<Stream> channel = co_await OpenChannel(std::move(socket), std::move(session));
  co_await channel->Write(pass.token + '\n');
  if (co_await BufferedReader(*channel).ReadLine(16) != "ok") {
    Fail(Code::kUnavailable, "{} refused the token", listener.ToString());
  }
  co_return channel;
}

}  // namespace bulkhead
