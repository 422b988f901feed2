#include "base/tls/context.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <span>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/log.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

// Each after its length, the preferred one first.
std::span<const unsigned char> AlpnList(Alpn alpn) {
  static constexpr auto kList =
      std::to_array<unsigned char>({2, 'h', '2', 8, 'h', 't', 't', 'p', '/', '1', '.', '1'});
  return std::span(kList).subspan(alpn == Alpn::kHttp1 ? 3 : 0);
}

template <Alpn kAlpn>
int SelectAlpn(SSL*, const unsigned char** chosen, unsigned char* chosen_size,
               const unsigned char* offered, unsigned offered_size, void*) {
  const auto ours = AlpnList(kAlpn);
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size,
                                            ours.data(), ours.size(), offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

OpenSsl<SSL_CTX> NewTlsContext(const SSL_METHOD* method) {
  OpenSsl<SSL_CTX> context(SSL_CTX_new(method));
  CheckOpenSsl(context && SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION),
               "set up TLS");
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  return context;
}

void UseIdentity(SSL_CTX* context, const Path& certificate, const Path& key) {
  CheckOpenSsl(SSL_CTX_use_certificate_chain_file(context, certificate.c_str()),
               "read a certificate from " + Quote(certificate.native()));
  CheckOpenSsl(SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) &&
                   SSL_CTX_check_private_key(context),
               "read that certificate's key from " + Quote(key.native()));
}

OpenSsl<SSL_CTX> NewServerContext(const Path& certificate, const Path& key) {
  OpenSsl<SSL_CTX> context = NewTlsContext(TLS_server_method());
  SSL_CTX_set_alpn_select_cb(context.get(), SelectAlpn<Alpn::kHttp1>, nullptr);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  UseIdentity(context.get(), certificate, key);
  return context;
}

// Contents, since a renewal may swap a link to a folder or keep the files' times. Empty if either
// cannot be read.
std::string ContentsOfPair(const Path& certificate, const Path& key) {
  try {
    return ReadFile(certificate, 1_MiB) + ReadFile(key, 1_MiB);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

TlsClient::TlsClient(const Path& more_authorities) : context_(NewTlsContext(TLS_client_method())) {
  SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
  // The folder is searched when it is needed, whereas the bundle would be parsed now.
  SSL_CTX_set_default_verify_dir(context_.get());
  if (more_authorities.empty()) return;
  CheckOpenSsl(SSL_CTX_load_verify_file(context_.get(), more_authorities.c_str()),
               "read certificates from " + Quote(more_authorities.native()));
}

void TlsClient::Identify(const Path& certificate, const Path& key) {
  UseIdentity(context_.get(), certificate, key);
}

OpenSsl<SSL> TlsClient::NewSession(const std::string& host, Alpn alpn) const {
  OpenSsl<SSL> session(SSL_new(context_.get()));
  CheckOpenSsl(session != nullptr, "start TLS");
  SSL* const ssl = session.get();
  SSL_set_connect_state(ssl);
  if (alpn != Alpn::kNone) SSL_set_alpn_protos(ssl, AlpnList(alpn).data(), AlpnList(alpn).size());
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (!X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str())) {
    ERR_clear_error();
    CheckOpenSsl(SSL_set1_host(ssl, host.c_str()) && SSL_set_tlsext_host_name(ssl, host.c_str()),
                 "name the server");
  }
  return session;
}

OpenSsl<SSL> TlsClient::NewUnverifiedSession() const {
  OpenSsl<SSL> session = NewSession("localhost", Alpn::kHttp1);
  SSL_set_verify(session.get(), SSL_VERIFY_NONE, nullptr);
  return session;
}

OpenSsl<SSL> NewPinnedSession(X509& certificate) {
  const OpenSsl<SSL_CTX> context = NewTlsContext(TLS_client_method());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  CheckOpenSsl(X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), &certificate),
               "trust a certificate");
  OpenSsl<SSL> session(SSL_new(context.get()));
  CheckOpenSsl(session != nullptr, "start TLS");
  SSL_set_connect_state(session.get());
  return session;
}

TlsServer::TlsServer(Alpn alpn) : context_(NewTlsContext(TLS_server_method())) {
  if (alpn == Alpn::kNone) return;
  SSL_CTX_set_alpn_select_cb(
      context_.get(),
      alpn == Alpn::kHttp1 ? SelectAlpn<Alpn::kHttp1> : SelectAlpn<Alpn::kHttp2OrHttp1>, nullptr);
}

OpenSsl<SSL> TlsServer::NewSession(X509& certificate, EVP_PKEY& key) const {
  OpenSsl<SSL> session(SSL_new(context_.get()));
  CheckOpenSsl(session && SSL_use_cert_and_key(session.get(), &certificate, &key, nullptr, 1),
               "use a certificate");
  SSL_set_accept_state(session.get());
  return session;
}

TlsIdentity::TlsIdentity(Path certificate, Path key)
    : certificate_(std::move(certificate)),
      key_(std::move(key)),
      contents_(ContentsOfPair(certificate_, key_)),
      context_(NewServerContext(certificate_, key_)) {}

Task<> TlsIdentity::FollowRenewals(Duration interval) {
  for (std::string seen = contents_;;) {
    co_await Sleep(interval);
    const std::string before =
        std::exchange(seen, co_await Offload([certificate = certificate_, key = key_] {
                        return ContentsOfPair(certificate, key);
                      }));
    // A chain that is cut short between two certificates would load.
    if (seen != before || seen == contents_) continue;
    contents_ = seen;
    try {
      context_ = co_await Offload(
          [certificate = certificate_, key = key_] { return NewServerContext(certificate, key); });
      LogInfo("using a renewed certificate", {{"file", certificate_.native()}});
    } catch (const Error& error) {
      LogWarning("keeping the certificate in use", {{"error", error.what()}});
    }
  }
}

OpenSsl<SSL> TlsIdentity::NewSession() const {
  OpenSsl<SSL> session(SSL_new(context_.get()));
  CheckOpenSsl(session != nullptr, "start TLS");
  SSL_set_accept_state(session.get());
  return session;
}

}  // namespace bulkhead
