// For a Store that a test makes itself.
#pragma once

#include "store/encryption/key_file.h"
#include "tests/support/local_servers.h"

namespace bulkhead {

inline Config StoreConfig(const LocalServer& nats, const TemporaryFolder& data) {
  Config config;
  config.mutable_nats()->set_url(nats.url());
  config.mutable_storage()->set_data_dir(data.path());
  config.mutable_storage()->set_key(data / "storage.key");
  config.mutable_storage()->set_tenant_keys(data.path());
  EnsureKeyFile(config.storage().key());
  return config;
}

}  // namespace bulkhead
