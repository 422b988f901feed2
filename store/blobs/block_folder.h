// Blocks of blobs in a folder of bounded size, from which the least recently used go first.
//
// All its state is in the folder, so it outlasts a restart and processes can share it.
// Nothing is synced: a block has a checksum, and one that a crash has torn is merely absent.
// Its calls block, and may come from any thread.
#pragma once

#include <atomic>

#include "base/bytes.h"
#include "base/io/files.h"
#include "base/metrics.h"

namespace bulkhead {

class BlockFolder {
 public:
  // A blob's last block is shorter, if need be by being empty.
  static constexpr size_t kBlockBytes = 128_KiB;

  BlockFolder(Path root, uint64_t limit);

  std::optional<std::string> Read(std::string_view key, uint64_t index) const;
  // Keeps `bytes` as the blocks from `first` on, or none if they cannot fit.
  void Write(std::string_view key, uint64_t first, std::string_view bytes, bool ends_blob);
  void Remove(std::string_view key);

 private:
  Path FolderOf(std::string_view key) const;
  Fd Lock() const;
  std::optional<uint64_t> RecordedUsage() const;
  void RecordUsage(const Fd& lock, uint64_t bytes);
  // Returns what is left.
  uint64_t ShrinkTo(uint64_t bytes) const;

  const Path root_;
  const uint64_t limit_;
  std::atomic<bool> counted_ = false;
  Gauge usage_{"bulkhead_blob_cache_bytes", "Disk space that the cache of S3 takes."};
};

}  // namespace bulkhead
