// Immutable byte strings by key, for whatever is too large for NATS.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/async/task.h"
#include "base/clock.h"
#include "base/io/files.h"
#include "base/io/pieces.h"

namespace bulkhead {

// A key is names (see names.h) joined by slashes.
class BlobStore {
 public:
  struct Entry {
    std::string key;
    WallTime stored_at;
    uint64_t bytes = 0;  // As stored.
  };

  virtual ~BlobStore() = default;

  // Ends once the blob is durable. It is never seen in part.
  virtual Task<> Put(std::string key, std::string bytes) = 0;
  virtual Task<> PutPieces(std::string key, Pieces pieces) = 0;
  // kNotFound if there is none, and never because the store is out of reach.
  virtual Task<std::string> Get(std::string key) = 0;
  // Fewer bytes only at the blob's end.
  virtual Task<std::string> GetRange(std::string key, uint64_t offset, size_t length) = 0;
  // For files too large to hold, which nobody changes. If the blob exists, it only counts as new.
  // A store may pack such a blob, so only GetFile reads it; GetRange tells whether it is there.
  virtual Task<> PutFile(std::string key, SharedFd file) = 0;
  virtual Task<> GetFile(std::string key, Path file) = 0;
  virtual Task<> Remove(std::string key) = 0;
  // Makes it count as new. False if there is none.
  virtual Task<bool> Renew(std::string key) = 0;

  // Everything below a folder such as "jobs", in no order, and a page at a time. What is stored or
  // removed meanwhile may be among it or not.
  using Visitor = std::function<Task<>(std::vector<Entry>)>;
  virtual Task<> Walk(std::string folder, Visitor visit) = 0;
  // For a folder that is known to be small.
  Task<std::vector<Entry>> List(std::string folder);
  Task<> RemoveIf(std::string folder, std::function<bool(const Entry&)> unwanted);
};

// Throws unless it is a key. Parts that begin with a dot are left to the stores themselves.
void CheckBlobKey(std::string_view key);

std::unique_ptr<BlobStore> OpenDirectoryBlobStore(const Path& root);

}  // namespace bulkhead
