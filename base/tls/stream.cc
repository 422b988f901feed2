#include "base/tls/stream.h"

#include <openssl/ssl.h>

#include "base/async/combinators.h"
#include "base/bytes.h"

namespace bulkhead {

// OpenSSL reads from incoming_ and writes to outgoing_, and so never waits.
BIO* TlsStream::NewBio() {
  static const BIO_METHOD* const kMethod = [] {
    BIO_METHOD* const method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "buffers");
    BIO_meth_set_read_ex(method, [](BIO* bio, char* data, size_t size, size_t* count) {
      auto& self = *static_cast<TlsStream*>(BIO_get_data(bio));
      *count = self.incoming_.copy(data, size, self.consumed_);
      self.consumed_ += *count;
      BIO_clear_retry_flags(bio);
      if (*count == 0) BIO_set_retry_read(bio);
      return int{*count > 0};
    });
    BIO_meth_set_write_ex(method, [](BIO* bio, const char* data, size_t size, size_t* count) {
      static_cast<TlsStream*>(BIO_get_data(bio))->outgoing_.append(data, size);
      *count = size;
      return 1;
    });
    BIO_meth_set_ctrl(
        method, [](BIO*, int command, long, void*) { return long{command == BIO_CTRL_FLUSH}; });
    return method;
  }();
  BIO* const bio = BIO_new(kMethod);
  CheckOpenSsl(bio != nullptr, "start TLS");
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  return bio;
}

TlsStream::TlsStream(Stream& transport, OpenSsl<SSL> session, std::string received)
    : transport_(transport), incoming_(std::move(received)), session_(std::move(session)) {
  BIO* const bio = NewBio();
  SSL_set_bio(session_.get(), bio, bio);
}

Task<> TlsStream::Handshake() {
  for (int result = 0; (result = SSL_do_handshake(session_.get())) != 1;) {
    if (SSL_get_error(session_.get(), result) != SSL_ERROR_WANT_READ) {
      const std::string failure = TakeFailure();
      co_await Failure(Flush());  // The alert tells the peer why.
      Fail(Code::kUnavailable, "the TLS handshake failed: {}", failure);
    }
    co_await Flush();
    if (!co_await Receive()) Fail(Code::kUnavailable, "the peer hung up during the TLS handshake");
  }
  co_await Flush();
}

bool TlsStream::speaks_http2() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(session_.get(), &name, &size);
  return std::string_view(reinterpret_cast<const char*>(name), size) == "h2";
}

Task<std::string> TlsStream::Read() {
  while (!read_ended_) {
    if (std::string plain = Decrypt(); !plain.empty()) co_return plain;
    if (!read_ended_ && !co_await Receive()) read_ended_ = true;
  }
  co_return std::string();
}

// All the whole records that have been received.
std::string TlsStream::Decrypt() {
  static std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  std::string plain;
  while (consumed_ < incoming_.size()) {
    size_t count = 0;
    if (SSL_read_ex(session_.get(), record.data(), record.size(), &count)) {
      if (plain.empty()) plain.reserve(count + incoming_.size() - consumed_);
      plain.append(record.data(), count);
    } else if (const int error = SSL_get_error(session_.get(), 0); error == SSL_ERROR_ZERO_RETURN) {
      read_ended_ = true;
      break;
    } else if (error != SSL_ERROR_WANT_READ) {
      Fail(Code::kUnavailable, "TLS failed: {}", TakeFailure());
    }
  }
  // Replies to the peer's own messages go out with our next write, which may never come.
  if (outgoing_.size() > 1_MiB) Fail(Code::kUnavailable, "the TLS peer asks too much");
  return plain;
}

Task<> TlsStream::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t size = std::min(bytes.size(), 128_KiB);
    outgoing_.reserve(outgoing_.size() + size + size / 256 + 64);
    size_t count = 0;
    if (!SSL_write_ex(session_.get(), bytes.data(), size, &count)) {
      Fail(Code::kUnavailable, "TLS failed: {}", TakeFailure());
    }
    bytes.remove_prefix(count);
    co_await Flush();
  }
}

void TlsStream::CloseWrite() {
  if (std::exchange(write_ended_, true)) return;
  if (SSL_shutdown(session_.get()) < 0) TakeOpenSslError();
  closing_.Spawn([this]() -> Task<> {
    if (!co_await Failure(Flush())) transport_.CloseWrite();
  });
}

Task<> TlsStream::Shutdown() {
  CloseWrite();
  return closing_.Join();
}

Task<bool> TlsStream::Receive() {
  std::string().swap(incoming_);  // A quiet peer should cost no memory.
  consumed_ = 0;
  incoming_ = co_await transport_.Read();
  co_return !incoming_.empty();
}

Task<> TlsStream::Flush() {
  const auto turn = co_await flushing_.Acquire();
  const std::string wire = std::exchange(outgoing_, {});
  co_await transport_.Write(wire);
}

std::string TlsStream::TakeFailure() const {
  std::string reason = TakeOpenSslError();
  const long verdict = SSL_get_verify_result(session_.get());
  if (verdict == X509_V_OK) return reason;
  return Format("{} ({})", reason, X509_verify_cert_error_string(verdict));
}

}  // namespace bulkhead
