// Authenticated encryption, by libsodium's XChaCha20-Poly1305.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace bulkhead {

class SecretKey {
 public:
  static constexpr size_t kBytes = 32;
  static constexpr size_t kIdBytes = 8;
  static constexpr size_t kNonceBytes = 24;
  static constexpr size_t kTagBytes = 16;  // What encryption adds.

  // kDataLoss unless there are kBytes.
  explicit SecretKey(std::string_view bytes);
  SecretKey(const SecretKey&) = default;
  SecretKey& operator=(const SecretKey&) = default;
  ~SecretKey();

  std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }
  // Tells keys apart, and gives nothing of them away.
  std::string id() const { return std::string(Derive("id").bytes().substr(0, kIdBytes)); }
  SecretKey Derive(std::string_view purpose) const;

  // No nonce may be used twice with one key. Appends to `out`.
  void Encrypt(std::string_view nonce, std::string_view plain, std::string& out) const;
  // Nothing if it was changed, or made with another key or nonce.
  std::optional<std::string> Decrypt(std::string_view nonce, std::string_view encrypted) const;

 private:
  std::array<char, kBytes> bytes_{};
};

}  // namespace bulkhead
