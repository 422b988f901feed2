// Where a client finds its server, and how each proves itself to the other.
#pragma once

#include <memory>
#include <string>

namespace bulkhead {

class TlsClient;

// All but the URL are paths, and may be empty.
struct ServerAccess {
  bool names_tls_files() const {
    return !tls_ca.empty() || !tls_certificate.empty() || !tls_key.empty();
  }

  std::string url;
  std::string tls_ca;
  std::string tls_certificate;
  std::string tls_key;
  std::string credentials_file;  // NATS alone has one.
};

// Without `tls_ca`, it also trusts what SSL_CERT_FILE names. Throws kInvalidArgument, and names the
// setting in that `section` of the config.
std::shared_ptr<const TlsClient> NewTlsClient(const ServerAccess& server, std::string_view section);

// What the certificate of a cluster's `node` must be for, if the server at `known` told of it.
// Clusters name their nodes by address, and give them all the service's certificate.
const std::string& CertifiedName(const std::string& node, const std::string& known);

}  // namespace bulkhead
