// An authority, and a certificate of its for 127.0.0.1 that serves both servers and clients.
#pragma once

#include "base/io/files.h"
#include "base/text/format.h"

namespace bulkhead {

struct TestCertificates {
  TestCertificates();

  // The table of the config for NATS or Redis.
  template <class Settings>
  Settings For(std::string_view server, uint16_t port) const {
    Settings settings;
    settings.set_url(Format("{}:{}", server, port));
    settings.set_tls_ca(ca);
    settings.set_tls_certificate(certificate);
    settings.set_tls_key(key);
    return settings;
  }

  TemporaryFolder folder;
  std::string ca = folder / "ca.crt";
  std::string certificate = folder / "leaf.crt";
  std::string key = folder / "leaf.key";
};

}  // namespace bulkhead
