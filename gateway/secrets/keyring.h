// The secrets that one sandbox is using. Each is read again after a second, so that rotating or
// removing it needs no restart.
#pragma once

#include <map>
#include <memory>

#include "base/async/task.h"
#include "base/clock.h"
#include "gateway/secrets/credential.h"
#include "schemas/egress.pb.h"

namespace bulkhead::gateway {

// Where secrets are kept.
class Vault {
 public:
  virtual ~Vault() = default;
  // Throws kNotFound if the tenant has no such secret.
  virtual Task<SecretContents> Open(const std::string& tenant, const std::string& name) = 0;
  virtual HeaderContents OpenHeaders(const std::string& tenant, const HeaderRule& rule) = 0;
};

class Keyring {
 public:
  Keyring(Vault& vault, std::string tenant) : vault_(vault), tenant_(std::move(tenant)) {}

  // Throws a Refusal unless the tenant has that secret, and has bound it to `host`.
  Task<std::shared_ptr<const Credential>> Get(const std::string& name, const egress::Host& host);
  // The rule's headers, with the secrets that they name filled in. Those may also be unbound.
  Task<std::vector<std::shared_ptr<const Credential>>> GetHeaders(HeaderRule rule,
                                                                  const egress::Host& host);

 private:
  struct Entry {
    std::shared_ptr<const Credential> credential;
    Time stale_at;
  };

  Task<std::shared_ptr<const Credential>> Open(const std::string& name);

  Vault& vault_;
  const std::string tenant_;
  std::map<std::string, Entry> entries_;
};

}  // namespace bulkhead::gateway
