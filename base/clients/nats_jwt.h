// The tokens of NATS's authorization callout, by which a server asks another program whom to admit.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace bulkhead {

// The key pair that signs the answers.
class NatsIssuer {
 public:
  // The same secret gives the same pair.
  explicit NatsIssuer(std::string_view secret);

  // As the server's `auth_callout.issuer` takes it.
  const std::string& public_key() const { return public_key_; }
  // It adds the issuer and the time.
  std::string Sign(nlohmann::json claims) const;

 private:
  std::string public_key_;
  std::string secret_key_;
};

// Unverified. Throws kInvalidArgument.
nlohmann::json ClaimsOfJwt(std::string_view jwt);

}  // namespace bulkhead
