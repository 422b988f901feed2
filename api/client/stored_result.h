// Reads a result in the blob store part by part. One result can be larger than the api's memory.
#pragma once

#include "base/http/memory_budget.h"
#include "base/json/transcoder.h"
#include "schemas/store.pb.h"
#include "store/blobs/blob_store.h"

namespace bulkhead {

// Its blocks grow while there is memory to spare, so that a client that reads nothing costs little,
// and one that reads all costs S3 few requests.
class BlobReader {
 public:
  BlobReader(BlobStore& blobs, std::string key, Extent extent, MemoryAccount account)
      : blobs_(blobs), key_(std::move(key)), left_(extent), memory_(std::move(account)) {}

  // Waits for memory and reads the first block, so that a failure can be told before a reply
  // begins.
  Task<> Open();
  // None at the end. Its memory covers one block at a time, and the work of turning that into JSON.
  Task<std::string> Read();

 private:
  Task<std::string> ReadBlock();

  BlobStore& blobs_;
  std::string key_;
  Extent left_;
  Reservation memory_;
  size_t block_bytes_ = 64 << 10;
  std::optional<std::string> first_;
};

// Where the exact bytes of stdout and stderr are in a result's blob.
struct OutputExtents {
  Extent out{};
  Extent err{};
};
Task<OutputExtents> FindOutput(BlobStore& blobs, const std::string& key);

// The job as JSON, with the output and files that `blob` reads.
Task<> WriteJobJson(Job job, BlobReader& blob, const ByteSink& sink);

}  // namespace bulkhead
