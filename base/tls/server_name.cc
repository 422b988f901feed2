#include "base/tls/server_name.h"

#include <openssl/ssl.h>
#include <openssl/x509v3.h>

namespace bulkhead {
namespace {

bool IsAddressLiteral(const char* host) {
  ASN1_OCTET_STRING* const address = a2i_IPADDRESS(host);
  ASN1_OCTET_STRING_free(address);
  return address != nullptr;
}

void NameServerAtHandshake(const SSL* connection, int event, int) {
  auto* const ssl = const_cast<SSL*>(connection);
  if (event != SSL_CB_HANDSHAKE_START || SSL_is_server(ssl)) return;
  const char* const host = X509_VERIFY_PARAM_get0_host(SSL_get0_param(ssl), 0);
  if (host && !IsAddressLiteral(host) && !SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name))
    SSL_set_tlsext_host_name(ssl, host);
}

// The hook for "extra data" is the only one that OpenSSL calls for a connection of any context.
void WatchNewConnection(void* ssl, void*, CRYPTO_EX_DATA*, int, long, void*) {
  SSL_set_info_callback(static_cast<SSL*>(ssl), NameServerAtHandshake);
}

}  // namespace

void SendServerNames() {
  [[maybe_unused]] static const int index =
      SSL_get_ex_new_index(0, nullptr, WatchNewConnection, nullptr, nullptr);
}

}  // namespace bulkhead
