#include "base/clients/server_access.h"

#include "base/io/address.h"
#include "base/io/process.h"
#include "base/tls/context.h"

namespace bulkhead {

std::shared_ptr<const TlsClient> NewTlsClient(const ServerAccess& server,
                                              std::string_view section) {
  if (server.tls_certificate.empty() != server.tls_key.empty()) {
    Fail(Code::kInvalidArgument, "set both {0}.tls_certificate and {0}.tls_key, or neither",
         section);
  }
  const Path usual = CurrentEnvironment()["SSL_CERT_FILE"];
  std::shared_ptr<TlsClient> tls;
  try {
    tls = std::make_shared<TlsClient>(server.tls_ca.empty() && Exists(usual) ? usual
                                                                             : Path(server.tls_ca));
    if (!server.tls_key.empty()) tls->Identify(server.tls_certificate, server.tls_key);
  } catch (const Error& error) {
    Fail(Code::kInvalidArgument, "cannot use {}.{}: {}", section,
         tls ? "tls_certificate and its key" : "tls_ca", error.what());
  }
  return tls;
}

const std::string& CertifiedName(const std::string& node, const std::string& known) {
  return egress::Address::Parse(node) && !egress::Address::Parse(known) ? known : node;
}

}  // namespace bulkhead
