#include "base/tls/openssl.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "base/error.h"

namespace bulkhead {
namespace {

OpenSsl<BIO> BioReading(std::string_view bytes) {
  return OpenSsl<BIO>(BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())));
}

template <class Write>
std::string WrittenPem(Write write) {
  const OpenSsl<BIO> bio(BIO_new(BIO_s_mem()));
  CheckOpenSsl(write(bio.get()), "write PEM");
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(bio.get(), &data);
  return {data, size};
}

}  // namespace

void FreeOpenSsl::operator()(BIO* bio) const { BIO_free(bio); }
void FreeOpenSsl::operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
void FreeOpenSsl::operator()(SSL* session) const { SSL_free(session); }
void FreeOpenSsl::operator()(SSL_CTX* context) const { SSL_CTX_free(context); }
void FreeOpenSsl::operator()(X509* certificate) const { X509_free(certificate); }

std::string TakeOpenSslError() {
  const char* const reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason ? reason : "no reason given";
}

void CheckOpenSsl(bool succeeded, std::string_view action) {
  if (!succeeded) Fail(Code::kInvalidArgument, "cannot {}: {}", action, TakeOpenSslError());
}

OpenSsl<X509> CertificateFromPem(std::string_view pem) {
  OpenSsl<X509> certificate(PEM_read_bio_X509(BioReading(pem).get(), nullptr, nullptr, nullptr));
  CheckOpenSsl(certificate != nullptr, "read a certificate in PEM");
  return certificate;
}

OpenSsl<EVP_PKEY> KeyFromPem(std::string_view pem) {
  const auto no_password = [](char*, int, int, void*) { return -1; };
  OpenSsl<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(BioReading(pem).get(), nullptr, no_password, nullptr));
  CheckOpenSsl(key != nullptr, "read an unencrypted private key in PEM");
  return key;
}

std::string ToPem(const X509& certificate) {
  return WrittenPem([&](BIO* bio) { return PEM_write_bio_X509(bio, &certificate); });
}

std::string ToPem(const EVP_PKEY& key) {
  return WrittenPem([&](BIO* bio) {
    return PEM_write_bio_PrivateKey(bio, &key, nullptr, nullptr, 0, nullptr, nullptr);
  });
}

}  // namespace bulkhead
