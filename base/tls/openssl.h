// Owning OpenSSL's objects, and turning its failures into errors.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>

namespace bulkhead {

struct FreeOpenSsl {
  void operator()(BIO* bio) const;
  void operator()(EVP_PKEY* key) const;
  void operator()(SSL* session) const;
  void operator()(SSL_CTX* context) const;
  void operator()(X509* certificate) const;
};

template <class T>
using OpenSsl = std::unique_ptr<T, FreeOpenSsl>;

// The first reason in this thread's queue of errors, which it empties.
std::string TakeOpenSslError();
// Throws "cannot <action>: <reason>" unless the call succeeded.
void CheckOpenSsl(bool succeeded, std::string_view action);

OpenSsl<X509> CertificateFromPem(std::string_view pem);
OpenSsl<EVP_PKEY> KeyFromPem(std::string_view pem);
std::string ToPem(const X509& certificate);
std::string ToPem(const EVP_PKEY& key);

}  // namespace bulkhead
