#include "gateway/tls/client_hello.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>

#include "base/bytes.h"
#include "gateway/policy/refusal.h"

namespace bulkhead::gateway {
namespace {

constexpr size_t kMaxHelloBytes = 64_KiB;
constexpr std::array<unsigned, 2> kEncryptedNameExtensions = {0xfe0d, 0xffce};  // ECH and ESNI.

std::optional<std::string_view> HelloExtension(SSL& session, unsigned type) {
  const unsigned char* data = nullptr;
  size_t size = 0;
  if (!SSL_client_hello_get0_ext(&session, type, &data, &size)) return std::nullopt;
  return std::string_view(reinterpret_cast<const char*>(data), size);
}

// Only a list of exactly one host name: size (2), type 0 (1), size (2), name.
std::optional<egress::Host> ParseServerName(std::string_view list) {
  const auto sizes_rest = [&](size_t at) {
    return static_cast<uint8_t>(list[at]) * size_t{256} + static_cast<uint8_t>(list[at + 1]) ==
           list.size() - at - 2;
  };
  if (list.size() < 5 || !sizes_rest(0) || list[2] != 0 || !sizes_rest(3)) return std::nullopt;
  return egress::Host::Parse(list.substr(5));
}

}  // namespace

SSL_CTX& ClientHelloReader::Context() {
  static SSL_CTX* const kContext = [] {
    SSL_CTX* const context = SSL_CTX_new(TLS_server_method());
    CheckOpenSsl(context != nullptr, "set up TLS");
    // OpenSSL shows only the extensions that it has heard of.
    for (const unsigned type : kEncryptedNameExtensions) {
      SSL_CTX_add_custom_ext(context, type, SSL_EXT_CLIENT_HELLO, nullptr, nullptr, nullptr,
                             nullptr, nullptr);
    }
    const auto examine_and_stop = [](SSL* session, int*, void*) {
      static_cast<ClientHelloReader*>(SSL_get_app_data(session))->Examine();
      return SSL_CLIENT_HELLO_ERROR;
    };
    SSL_CTX_set_client_hello_cb(context, examine_and_stop, nullptr);
    return context;
  }();
  return *kContext;
}

ClientHelloReader::ClientHelloReader() : session_(SSL_new(&Context())) {
  CheckOpenSsl(session_ != nullptr, "start TLS");
  SSL_set_app_data(session_.get(), this);
  SSL_set_bio(session_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_null()));
}

std::optional<ClientHello> ClientHelloReader::Feed(std::string_view bytes) {
  bytes = bytes.substr(0, kMaxHelloBytes - fed_);
  fed_ += bytes.size();
  BIO_write(SSL_get_rbio(session_.get()), bytes.data(), static_cast<int>(bytes.size()));
  const int error = SSL_get_error(session_.get(), SSL_accept(session_.get()));
  ERR_clear_error();
  if (hello_ || (error == SSL_ERROR_WANT_READ && fed_ < kMaxHelloBytes)) return hello_;
  Refuse(AuditEvent::MALFORMED, "the TLS ClientHello is malformed or too long");
}

void ClientHelloReader::Examine() {
  ClientHello hello;
  if (const auto list = HelloExtension(*session_, TLSEXT_TYPE_server_name)) {
    hello.server_name = ParseServerName(*list);
    if (!hello.server_name) return;
  }
  hello.encrypted = std::ranges::any_of(kEncryptedNameExtensions, [&](unsigned type) {
    return HelloExtension(*session_, type).has_value();
  });
  hello_ = std::move(hello);
}

}  // namespace bulkhead::gateway
