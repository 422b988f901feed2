#include "base/cipher.h"

#include <sodium.h>

#include "base/error.h"

namespace bulkhead {
namespace {

static_assert(SecretKey::kBytes == crypto_aead_xchacha20poly1305_ietf_KEYBYTES);
static_assert(SecretKey::kNonceBytes == crypto_aead_xchacha20poly1305_ietf_NPUBBYTES);
static_assert(SecretKey::kTagBytes == crypto_aead_xchacha20poly1305_ietf_ABYTES);

unsigned char* Octets(char* bytes) { return reinterpret_cast<unsigned char*>(bytes); }
const unsigned char* Octets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

const unsigned char* WholeNonce(std::string_view nonce) {
  if (nonce.size() != SecretKey::kNonceBytes) Fail(Code::kDataLoss, "a nonce has the wrong length");
  return Octets(nonce);
}

}  // namespace

SecretKey::SecretKey(std::string_view bytes) {
  [[maybe_unused]] static const int chose_fastest_code = sodium_init();
  if (bytes.size() != kBytes) Fail(Code::kDataLoss, "a key has the wrong length");
  bytes.copy(bytes_.data(), kBytes);
}

SecretKey::~SecretKey() { sodium_memzero(bytes_.data(), bytes_.size()); }

SecretKey SecretKey::Derive(std::string_view purpose) const {
  SecretKey derived = *this;
  crypto_generichash(Octets(derived.bytes_.data()), kBytes, Octets(purpose), purpose.size(),
                     Octets(bytes()), kBytes);
  return derived;
}

void SecretKey::Encrypt(std::string_view nonce, std::string_view plain, std::string& out) const {
  const size_t start = out.size();
  out.resize(start + plain.size() + kTagBytes);
  crypto_aead_xchacha20poly1305_ietf_encrypt(Octets(&out[start]), nullptr, Octets(plain),
                                             plain.size(), nullptr, 0, nullptr, WholeNonce(nonce),
                                             Octets(bytes()));
}

std::optional<std::string> SecretKey::Decrypt(std::string_view nonce,
                                              std::string_view encrypted) const {
  if (encrypted.size() < kTagBytes) return std::nullopt;
  std::string plain(encrypted.size() - kTagBytes, '\0');
  const int failed = crypto_aead_xchacha20poly1305_ietf_decrypt(
      Octets(plain.data()), nullptr, nullptr, Octets(encrypted), encrypted.size(), nullptr, 0,
      WholeNonce(nonce), Octets(bytes()));
  return failed ? std::nullopt : std::optional(std::move(plain));
}

}  // namespace bulkhead
