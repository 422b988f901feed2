// Making keys and certificates.
#pragma once

#include <string>
#include <vector>

#include "base/tls/openssl.h"

namespace bulkhead {

OpenSsl<EVP_PKEY> NewKey();

struct CertificateDraft {
  std::string name;
  int days;
  std::vector<std::pair<int, std::string>> extensions;  // A NID, and a value as in openssl.cnf.
};

// Signs it itself, if there is no issuer.
OpenSsl<X509> Sign(CertificateDraft draft, EVP_PKEY& subject_key, X509* issuer,
                   EVP_PKEY& issuer_key);

}  // namespace bulkhead
