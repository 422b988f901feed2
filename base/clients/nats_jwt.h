// NATS's signed tokens: those of its authorization callout, by which a server asks another program
// whom to admit, and a user's own.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace bulkhead {

// The key pair that signs the answers.
class NatsIssuer {
 public:
  enum class Kind : uint8_t { kAccount = 0, kOperator = 14 << 3, kUser = 20 << 3 };

  // The same secret gives the same pair.
  explicit NatsIssuer(std::string_view secret, Kind kind = Kind::kAccount);

  // As the server's `auth_callout.issuer` takes it.
  const std::string& public_key() const { return public_key_; }
  // It adds the issuer and the time.
  std::string Sign(nlohmann::json claims) const;
  // As a `.creds` file has it.
  std::string Seed() const;

 private:
  Kind kind_;
  std::string secret_key_;
  std::string public_key_;
};

// What a `.creds` file has.
class NatsCredentials {
 public:
  // Throws kInvalidArgument.
  explicit NatsCredentials(std::string_view text);

  const std::string& jwt() const { return jwt_; }
  // The answer to a server's challenge.
  std::string Sign(std::string nonce) const;

 private:
  std::string jwt_;
  std::string secret_key_;
};

// Unverified. Throws kInvalidArgument.
nlohmann::json ClaimsOfJwt(std::string_view jwt);

}  // namespace bulkhead
