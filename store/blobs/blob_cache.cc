#include "store/blobs/blob_cache.h"

#include <set>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/defer.h"
#include "base/log.h"
#include "base/metrics.h"
#include "store/blobs/block_folder.h"

namespace bulkhead {
namespace {

constexpr size_t kBlockBytes = BlockFolder::kBlockBytes;

// Consecutive blocks of a blob, some of which may be missing.
struct BlockSpan {
  bool complete() const {
    return std::ranges::all_of(blocks, &std::optional<std::string>::has_value);
  }

  uint64_t first;
  std::vector<std::optional<std::string>> blocks;
};

class CachedBlobStore final : public BlobStore {
 public:
  CachedBlobStore(std::unique_ptr<BlobStore> origin, std::string_view cached, const Path& folder,
                  uint64_t limit)
      : origin_(std::move(origin)),
        cached_(Format("{}/", cached)),
        folder_(std::make_shared<BlockFolder>(folder, limit)) {}

  Task<> Put(std::string key, std::string bytes) override {
    if (!key.starts_with(cached_)) co_return co_await origin_->Put(key, std::move(bytes));
    co_await origin_->Put(key, bytes);
    co_await Keep(key, 0, std::move(bytes), /*ends_blob=*/true);
  }

  Task<std::string> GetRange(std::string key, uint64_t offset, size_t length) override {
    if (!key.starts_with(cached_) || length == 0) {
      co_return co_await origin_->GetRange(key, offset, length);
    }
    const uint64_t first = offset / kBlockBytes;
    const size_t count = (offset + length - 1) / kBlockBytes + 1 - first;
    BlockSpan span = co_await Load(key, first, count);
    if (!span.complete() && fetching_.contains(key)) {  // As when a sandbox's forks all start.
      co_await AwaitFetchOf(key);
      span = co_await Load(key, first, count);
    }
    if (!span.complete()) co_await FetchMissing(key, span);

    std::string bytes;
    bytes.reserve(span.blocks.size() * kBlockBytes);
    for (const auto& block : span.blocks) bytes += *block;
    bytes.erase(0, offset % kBlockBytes);
    bytes.resize(std::min(bytes.size(), length));
    co_return bytes;
  }

  Task<> Remove(std::string key) override {
    co_await origin_->Remove(key);
    if (!key.starts_with(cached_)) co_return;
    co_await Tolerate(Offload([folder = folder_, key] { folder->Remove(key); }));
  }

  Task<std::string> Get(std::string key) override { return origin_->Get(std::move(key)); }
  Task<> PutPieces(std::string key, Pieces pieces) override {
    return origin_->PutPieces(std::move(key), std::move(pieces));
  }
  Task<> PutFile(std::string key, SharedFd file) override {
    return origin_->PutFile(std::move(key), std::move(file));
  }
  Task<> GetFile(std::string key, Path file) override {
    return origin_->GetFile(std::move(key), std::move(file));
  }
  Task<bool> Renew(std::string key) override { return origin_->Renew(std::move(key)); }
  Task<> Walk(std::string folder, Visitor visit) override {
    return origin_->Walk(std::move(folder), std::move(visit));
  }

 private:
  // It stops at the blob's last block, if that is here.
  Task<BlockSpan> Load(const std::string& key, uint64_t first, size_t count) {
    const auto span = std::make_shared<BlockSpan>(BlockSpan{first});
    span->blocks.resize(count);
    co_await Tolerate(Offload([folder = folder_, key, span] {
      for (size_t i = 0; i < span->blocks.size(); ++i) {
        const auto& block = span->blocks[i] = folder->Read(key, span->first + i);
        if (block && block->size() < kBlockBytes) span->blocks.resize(i + 1);
      }
    }));
    co_return std::move(*span);
  }

  // With one request for each run of missing blocks.
  Task<> FetchMissing(const std::string& key, BlockSpan& span) {
    static Counter fetched_bytes("bulkhead_blob_cache_fetched_bytes_total",
                                 "Bytes of packs that were fetched from S3 for the cache.");
    const auto entry = fetching_.insert(key);
    const Defer done([&] {
      fetching_.erase(entry);
      fetched_.Notify();
    });
    auto& blocks = span.blocks;
    for (size_t start = 0; start < blocks.size(); ++start) {
      if (blocks[start]) continue;
      size_t count = 1;
      while (start + count < blocks.size() && !blocks[start + count]) ++count;
      std::string bytes =
          co_await origin_->GetRange(key, (span.first + start) * kBlockBytes, count * kBlockBytes);
      fetched_bytes.Add({}, static_cast<double>(bytes.size()));
      const bool ends_blob = bytes.size() < count * kBlockBytes;
      if (ends_blob) {
        count = bytes.size() / kBlockBytes + 1;
        blocks.resize(start + count);
      }
      for (size_t i = 0; i < count; ++i) {
        blocks[start + i] = bytes.substr(i * kBlockBytes, kBlockBytes);
      }
      co_await Keep(key, span.first + start, std::move(bytes), ends_blob);
    }
  }

  Task<> AwaitFetchOf(const std::string& key) {
    // Only for so long, or a stream of readers could keep one waiting for ever.
    const Time end = Now() + 5s;
    while (fetching_.contains(key) && Now() < end) co_await Within(end - Now(), fetched_);
  }

  Task<> Keep(const std::string& key, uint64_t first, std::string bytes, bool ends_blob) {
    return Tolerate(Offload([folder = folder_, key, first, bytes = std::move(bytes), ends_blob] {
      folder->Write(key, first, bytes, ends_blob);
    }));
  }

  Task<> Tolerate(Task<> use_of_folder) {
    const auto error = co_await Failure(std::move(use_of_folder));
    if (!error || Now() < quiet_until_) co_return;
    quiet_until_ = Now() + 1min;
    LogWarning("cannot use the cache of blobs", {{"error", error->what()}});
  }

  const std::unique_ptr<BlobStore> origin_;
  const std::string cached_;
  const std::shared_ptr<BlockFolder> folder_;
  std::multiset<std::string> fetching_;
  Signal fetched_;
  Time quiet_until_;
};

}  // namespace

std::unique_ptr<BlobStore> WithCache(std::unique_ptr<BlobStore> origin, std::string_view cached,
                                     const Path& folder, uint64_t limit) {
  return std::make_unique<CachedBlobStore>(std::move(origin), cached, folder, limit);
}

}  // namespace bulkhead
