#include "gateway/tls/authority.h"

#include <openssl/x509v3.h>

#include "base/crypto.h"
#include "base/text/format.h"
#include "base/tls/certificate.h"

namespace bulkhead::gateway {
namespace {

constexpr size_t kMaxIssued = 4096;

}  // namespace

Authority::Pem Authority::Generate() {
  const OpenSsl<EVP_PKEY> key = NewKey();
  const CertificateDraft draft{"Bulkhead gateway CA " + RandomHex(4),
                               3650,
                               {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                {NID_key_usage, "critical,keyCertSign,cRLSign"}}};
  return {ToPem(*Sign(draft, *key, nullptr, *key)), ToPem(*key)};
}

Authority::Authority(const Pem& pem)
    : certificate_(CertificateFromPem(pem.certificate)),
      certificate_pem_(ToPem(*certificate_)),
      key_(KeyFromPem(pem.key)),
      leaf_key_(NewKey()) {
  CheckOpenSsl(X509_check_private_key(certificate_.get(), key_.get()),
               "use the CA's key with its certificate");
}

OpenSsl<SSL> Authority::Impersonate(const egress::Host& host) {
  if (issued_.size() >= kMaxIssued || WallNow() - issued_since_ > 24h) {
    issued_.clear();
    issued_since_ = WallNow();
  }
  if (!HasIssued(host)) {
    const CertificateDraft draft{
        "Bulkhead gateway",
        30,
        {{NID_basic_constraints, "critical,CA:FALSE"},
         {NID_key_usage, "critical,digitalSignature"},
         {NID_ext_key_usage, "serverAuth"},
         {NID_subject_alt_name, Format("{}:{}", host.address() ? "IP" : "DNS", host.text())}}};
    issued_.emplace(host.text(), Sign(draft, *leaf_key_, certificate_.get(), *key_));
  }
  return server_.NewSession(*issued_.at(host.text()), *leaf_key_);
}

}  // namespace bulkhead::gateway
