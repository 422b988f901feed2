#include "guest/egress/trust.h"

#include <fcntl.h>

namespace bulkhead::guest {

Environment TrustAuthority(std::string_view certificate_pem) {
  // The first is where update-ca-certificates finds it, when a package has the second rebuilt.
  const Path alone = "/usr/local/share/ca-certificates/bulkhead-gateway.crt";
  const Path bundle = "/etc/ssl/certs/ca-certificates.crt";
  for (const Path& file : {alone, bundle}) {
    MakeFolder(file.parent_path(), 0755);
    // A template that was built with a network has one already.
    const int how = file == alone ? O_TRUNC : O_APPEND;
    WriteAll(OpenFile(file, O_WRONLY | O_CREAT | how, 0644).get(), certificate_pem);
  }
  return {{"NODE_EXTRA_CA_CERTS", alone},
          {"PIP_CERT", bundle},
          {"REQUESTS_CA_BUNDLE", bundle},
          {"SSL_CERT_FILE", bundle}};
}

}  // namespace bulkhead::guest
