// The settings that TLS sessions share: version 1.2 or later, and no resumption or renegotiation,
// so that a session is only ever about the name it began with.
#pragma once

#include "base/async/task.h"
#include "base/clock.h"
#include "base/io/files.h"
#include "base/tls/openssl.h"

namespace bulkhead {

enum class Alpn { kNone, kHttp1, kHttp2OrHttp1 };

class TlsClient {
 public:
  // Trusts the system's authorities, and those in the file if one is named.
  explicit TlsClient(const Path& more_authorities = {});

  // For servers that ask who calls. Both are PEM files.
  void Identify(const Path& certificate, const Path& key);

  // A session that accepts only a certificate for `host`, which is a name or an address.
  OpenSsl<SSL> NewSession(const std::string& host, Alpn alpn) const;
  // For a peer that is known by the way to it, such as a server inside a sandbox.
  OpenSsl<SSL> NewUnverifiedSession() const;

 private:
  OpenSsl<SSL_CTX> context_;
};

// A client's session that accepts this self-signed certificate and no other, under any name.
OpenSsl<SSL> NewPinnedSession(X509& certificate);

class TlsServer {
 public:
  explicit TlsServer(Alpn alpn);

  OpenSsl<SSL> NewSession(X509& certificate, EVP_PKEY& key) const;

 private:
  OpenSsl<SSL_CTX> context_;
};

// A server of HTTP/1.1 that has one certificate.
class TlsIdentity {
 public:
  // Both are PEM files. The certificate may be followed by its chain.
  TlsIdentity(Path certificate, Path key);

  OpenSsl<SSL> NewSession() const;

  // Takes up each renewal of the files, until it is cancelled. The pair in use stays until the new
  // one is whole, matches, and has not changed for an `interval`.
  Task<> FollowRenewals(Duration interval = 1s);

 private:
  Path certificate_;
  Path key_;
  std::string contents_;  // Of the last pair that was tried.
  OpenSsl<SSL_CTX> context_;
};

}  // namespace bulkhead
