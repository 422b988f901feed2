// The blobs outside a tenant's packs that a snapshot needs.
#pragma once

#include <string>

#include "store/encryption/encrypted_blobs.h"

namespace bulkhead {

// Where those of built-in templates are, which all tenants share. So did Bulkhead 0.1 keep
// tenants'.
inline std::string TemplateBlob(const std::string& template_id) {
  return "templates/memory-" + template_id;
}
inline std::string ImageBlob(const std::string& image) { return "templates/image-" + image; }

inline std::string OwnBlobsOf(const Tenant& tenant) { return "built/" + tenant.str(); }
// Where one of those is if it is a tenant's.
inline std::string OwnBlob(const Tenant& tenant, const std::string& shared) {
  return EncryptedBlob("built", tenant, shared.substr(shared.find('/') + 1));
}

// Any other layer is named by its digest.
inline bool IsBuiltInLayer(std::string_view id) { return id.find('-') != id.npos; }

}  // namespace bulkhead
