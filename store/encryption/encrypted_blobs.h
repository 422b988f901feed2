// A blob store that encrypts the blobs whose names ask for it, and passes the others on as they
// are.
#pragma once

#include "store/blobs/blob_store.h"
#include "store/encryption/storage_keys.h"
#include "store/records/storage_usage.h"

namespace bulkhead {

// The name of a blob that is encrypted with the tenant's key.
std::string EncryptedBlob(std::string_view folder, const Tenant& tenant, std::string_view name);
inline bool IsEncrypted(std::string_view blob) { return blob.ends_with(".enc"); }

// It notes in `usage` what tenants add, but for what Put stores, which does not stay.
std::unique_ptr<BlobStore> WithEncryption(std::unique_ptr<BlobStore> plain, StorageKeys& keys,
                                          StorageUsage& usage);

}  // namespace bulkhead
