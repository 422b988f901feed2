// Reads the start of a TLS handshake without answering it. OpenSSL does the reassembly, so a hello
// may be split across any segments and records.
#pragma once

#include "base/tls/openssl.h"
#include "model/egress/host.h"

namespace bulkhead::gateway {

struct ClientHello {
  std::optional<egress::Host> server_name;
  bool encrypted = false;  // It has an inner hello, or pretends to, which may name another server.
};

inline bool BeginsTls(std::string_view bytes) { return bytes.starts_with('\x16'); }

class ClientHelloReader {
 public:
  ClientHelloReader();
  ClientHelloReader(const ClientHelloReader&) = delete;

  // Nothing until the hello is whole. Throws a Refusal if it is malformed or over 64 KiB.
  std::optional<ClientHello> Feed(std::string_view bytes);

 private:
  static SSL_CTX& Context();
  void Examine();

  OpenSsl<SSL> session_;
  size_t fed_ = 0;
  std::optional<ClientHello> hello_;
};

}  // namespace bulkhead::gateway
