// Blobs as the objects of an S3 bucket, which every host of a fleet can reach.
#pragma once

#include "base/io/process.h"
#include "schemas/config.pb.h"
#include "store/blobs/blob_store.h"

namespace bulkhead::s3 {

// Connects when it is first used. `environment` may hold AWS's variables.
std::unique_ptr<BlobStore> OpenBlobStore(const Config::S3& config, Environment environment);

}  // namespace bulkhead::s3
