#include "tests/support/certificates.h"

#include <openssl/obj_mac.h>

#include "base/tls/certificate.h"

namespace bulkhead {

TestCertificates::TestCertificates() {
  const auto ca_key = NewKey();
  const auto leaf_key = NewKey();
  const auto root =
      Sign({"CA", 1, {{NID_basic_constraints, "critical,CA:TRUE"}}}, *ca_key, nullptr, *ca_key);
  const auto leaf =
      Sign({"leaf", 1, {{NID_subject_alt_name, "IP:127.0.0.1"}}}, *leaf_key, root.get(), *ca_key);
  WriteFile(ca, ToPem(*root));
  WriteFile(certificate, ToPem(*leaf));
  WriteFile(key, ToPem(*leaf_key));
}

}  // namespace bulkhead
