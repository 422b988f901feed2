// A local cache in front of a distant blob store. Blobs never change, so it is never stale.
#pragma once

#include "store/blobs/blob_store.h"

namespace bulkhead {

// Of the blobs below `cached`, it keeps what Put stores and what GetRange reads, in at most `limit`
// bytes in `folder`. A range may thus still be read after another host has removed its blob. If the
// folder fails, reads are only slower.
std::unique_ptr<BlobStore> WithCache(std::unique_ptr<BlobStore> origin, std::string_view cached,
                                     const Path& folder, uint64_t limit);

}  // namespace bulkhead
