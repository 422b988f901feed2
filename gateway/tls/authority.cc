#include "gateway/tls/authority.h"

#include <openssl/ec.h>
#include <openssl/x509v3.h>

#include "base/crypto.h"
#include "base/format.h"

namespace bulkhead::gateway {
namespace {

constexpr size_t kMaxIssued = 4096;

OpenSsl<EVP_PKEY> NewKey() {
  OpenSsl<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  CheckOpenSsl(key != nullptr, "make a key");
  return key;
}

struct Draft {
  std::string name;
  int days;
  std::vector<std::pair<int, std::string>> extensions;
};

// Signs it itself, if there is no issuer.
OpenSsl<X509> Sign(Draft draft, EVP_PKEY& subject_key, X509* issuer, EVP_PKEY& issuer_key) {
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

}  // namespace

Authority::Pem Authority::Generate() {
  const OpenSsl<EVP_PKEY> key = NewKey();
  const Draft draft{"Bulkhead gateway CA " + RandomHex(4),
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
    const Draft draft{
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
