// Each tenant's key, with which its blobs are encrypted. JetStream holds it, wrapped by a key in
// the tenant's own key file or else in the installation's.
//
// Records and files are read at each use, so a change of either needs no restart.
#pragma once

#include "base/cipher.h"
#include "base/io/files.h"
#include "model/names.h"
#include "schemas/config.pb.h"
#include "schemas/store.pb.h"
#include "store/jetstream/bucket.h"

namespace bulkhead {

class StorageKeys {
 public:
  StorageKeys(JetStream& jetstream, const Config::Storage& config)
      : records_(jetstream, "storage_keys"),
        destructions_(jetstream, "destructions"),
        config_(config) {}

  Task<> Ensure() { return All(records_.Ensure(), destructions_.EnsureIfPresent()); }
  // For a role that is about to start. Throws, saying what to do, unless the installation's key
  // file can be used.
  void RequireKeyFile() const;

  // These throw kPermissionDenied if this host lacks the key that wraps the tenant's.
  // The first call makes the key. kConflict while it is being destroyed.
  Task<SecretKey> ForWriting(const Tenant& tenant);
  // `id` is in hexadecimal. kDataLoss if that key was destroyed.
  Task<SecretKey> ForReading(const Tenant& tenant, std::string id);
  // Wraps it anew, with the last key of its file. kNotFound if the tenant has none.
  Task<StorageKey> Rotate(const Tenant& tenant);

  Task<std::vector<StorageKey>> List();

  // Shreds the key. The tenant can store nothing until `remove_data` has ended well, and then gets
  // a new one.
  Task<StorageKey> Destroy(const Tenant& tenant, Task<> remove_data);
  Bucket<DestructionRecord>& destructions() { return destructions_; }

 private:
  Path OwnFileOf(const Tenant& tenant) const;
  std::vector<SecretKey> InstallationKeys() const;
  void Wrap(const SecretKey& key, StorageKeyRecord& record) const;
  SecretKey Unwrap(const StorageKeyRecord& record) const;

  Bucket<StorageKeyRecord> records_;
  Bucket<DestructionRecord> destructions_;
  const Config::Storage& config_;
};

}  // namespace bulkhead
