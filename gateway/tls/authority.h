// The installation's certificate authority, which guests trust and only gateways can sign with.
#pragma once

#include <unordered_map>

#include "base/clock.h"
#include "base/tls/context.h"
#include "model/egress/host.h"

namespace bulkhead::gateway {

class Authority {
 public:
  struct Pem {
    std::string certificate;
    std::string key;
  };

  static Pem Generate();
  explicit Authority(const Pem& pem);

  const std::string& certificate_pem() const { return certificate_pem_; }

  // The server's side of a session, with a certificate for that one host: a client cannot then
  // reuse the connection for another.
  OpenSsl<SSL> Impersonate(const egress::Host& host);
  // Whether that would cost no signature.
  bool HasIssued(const egress::Host& host) const { return issued_.contains(host.text()); }

 private:
  OpenSsl<X509> certificate_;
  std::string certificate_pem_;  // Written anew, in case its file held the key as well.
  OpenSsl<EVP_PKEY> key_;
  OpenSsl<EVP_PKEY> leaf_key_;
  TlsServer server_{Alpn::kHttp2OrHttp1};
  std::unordered_map<std::string, OpenSsl<X509>> issued_;
  WallTime issued_since_ = WallNow();
};

}  // namespace bulkhead::gateway
