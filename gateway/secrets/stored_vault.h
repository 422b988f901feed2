// Secrets from the operator's files, as Kubernetes and Vault mount them, or else from the store.
#pragma once

#include "gateway/secrets/keyring.h"
#include "schemas/config.pb.h"
#include "store/records/secrets.h"

namespace bulkhead::gateway {

class StoredVault final : public Vault {
 public:
  // Throws kInvalidArgument if a file's entry in the config is malformed.
  StoredVault(const Config::Gateway& config, Secrets& sealed, std::string private_key);

  Task<SecretContents> Open(const std::string& tenant, const std::string& name) override;
  HeaderContents OpenHeaders(const std::string& tenant, const HeaderRule& rule) override;

 private:
  const Config::Gateway& config_;
  Secrets& sealed_;
  std::string private_key_;
};

}  // namespace bulkhead::gateway
