#include "base/tls/certificate.h"

#include <openssl/ec.h>
#include <openssl/x509v3.h>

#include "base/crypto.h"

namespace bulkhead {

OpenSsl<EVP_PKEY> NewKey() {
  OpenSsl<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  CheckOpenSsl(key != nullptr, "make a key");
  return key;
}

OpenSsl<X509> Sign(CertificateDraft draft, EVP_PKEY& subject_key, X509* issuer,
                   EVP_PKEY& issuer_key) {
  OpenSsl<X509> owned(X509_new());
  X509* const certificate = owned.get();
  if (!issuer) issuer = certificate;
  const auto* const name = reinterpret_cast<const unsigned char*>(draft.name.c_str());
  CheckOpenSsl(
      certificate && X509_set_version(certificate, X509_VERSION_3) &&
          ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), RandomNumber() | 1) &&
          X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, nullptr) &&
          X509_time_adj_ex(X509_getm_notAfter(certificate), draft.days, 0, nullptr) &&
          X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                     MBSTRING_ASC, name, -1, -1, 0) &&
          X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
          X509_set_pubkey(certificate, &subject_key),
      "draft a certificate");

  // Strict verifiers, such as Python's, insist on key identifiers.
  draft.extensions.emplace_back(NID_subject_key_identifier, "hash");
  draft.extensions.emplace_back(NID_authority_key_identifier, "keyid:always");
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : draft.extensions) {
    X509_EXTENSION* const extension = X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str());
    const bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    CheckOpenSsl(added, "extend a certificate");
  }
  CheckOpenSsl(X509_sign(certificate, &issuer_key, EVP_sha256()) > 0, "sign a certificate");
  return owned;
}

}  // namespace bulkhead
