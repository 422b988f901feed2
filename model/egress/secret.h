// Checking and sealing secrets. Any role can seal one to the gateways' public key; only a gateway
// has the key that opens it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schemas/config.pb.h"
#include "schemas/secret.pb.h"

namespace bulkhead::egress {

// These throw kInvalidArgument, and never quote the value.
void CheckSecretName(std::string_view name);
void CheckSecret(const SecretInfo& info, std::string_view value);
void CheckSecretHeader(std::string_view name, std::string_view value);

// The operator's file for that secret, if there is one. It wins over a stored secret.
const Config::Gateway::SecretFile* FindSecretFile(const Config::Gateway& config,
                                                  const std::string& tenant,
                                                  const std::string& name);
SecretInfo DescribeSecretFile(const std::string& name, const Config::Gateway::SecretFile& file);
// The bytes that a Standard Webhooks secret, "whsec_" and Base64, stands for.
std::string WebhookKey(std::string_view value);

// Both in Base64, as they are kept in files.
struct SealingKeys {
  static SealingKeys Generate();

  std::string public_key;
  std::string private_key;
};

std::string SealBytes(std::string plain, std::string_view public_key);
std::optional<std::string> UnsealBytes(std::string sealed, std::string_view private_key);

SecretRecord Seal(const std::string& tenant, const SecretInfo& info, const std::string& value,
                  std::string_view public_key);
SecretRecord Seal(const std::string& tenant, const std::string& name, const SecretSpec& spec,
                  std::string_view public_key);
// Throws kPermissionDenied unless it was sealed to this key, for this tenant and name.
SecretContents Unseal(const std::string& tenant, const std::string& name,
                      const SecretRecord& record, std::string_view private_key);

}  // namespace bulkhead::egress
