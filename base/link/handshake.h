// How a link between hosts begins: the caller checks the listener's certificate, and then shows a
// token. The listener makes both up and publishes them where only its callers can read, so there is
// no authority to run and nothing to rotate.
#pragma once

#include <memory>
#include <string>

#include "base/io/socket.h"
#include "base/tls/context.h"

namespace bulkhead {

class Handshake {
 public:
  struct Pass {
    std::string token;
    std::string certificate;  // In PEM. Without one, there is no TLS.
  };

  explicit Handshake(bool tls);

  const Pass& pass() const { return pass_; }
  // The channel, once the caller has shown the token.
  Task<std::unique_ptr<Stream>> Admit(Fd socket) const;

 private:
  Task<std::unique_ptr<Stream>> Greet(Fd socket) const;

  Pass pass_;
  TlsServer server_{Alpn::kNone};
  OpenSsl<EVP_PKEY> key_;
  OpenSsl<X509> certificate_;
};

// The caller's side. The token goes to nobody but the holder of the certificate's key.
Task<std::unique_ptr<Stream>> Connect(Endpoint listener, Handshake::Pass pass);

}  // namespace bulkhead
