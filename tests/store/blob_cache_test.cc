#include "store/blobs/blob_cache.h"

#include <fcntl.h>

#include "base/crypto.h"
#include "store/blobs/block_folder.h"
#include "tests/support/async.h"

namespace bulkhead {
namespace {

constexpr size_t kBlock = BlockFolder::kBlockBytes;

class CountedBlobs final : public BlobStore {
 public:
  CountedBlobs(const Path& root, size_t& fetched)
      : blobs_(OpenDirectoryBlobStore(root)), fetched_(fetched) {}

  Task<std::string> GetRange(std::string key, uint64_t offset, size_t length) override {
    std::string bytes = co_await blobs_->GetRange(key, offset, length);
    fetched_ += bytes.size();
    co_return bytes;
  }
  Task<> Put(std::string key, std::string bytes) override { return blobs_->Put(key, bytes); }
  Task<> PutPieces(std::string key, Pieces pieces) override {
    return blobs_->PutPieces(key, pieces);
  }
  Task<std::string> Get(std::string key) override { return blobs_->Get(key); }
  Task<> PutFile(std::string key, SharedFd file) override { return blobs_->PutFile(key, file); }
  Task<> GetFile(std::string key, Path file) override { return blobs_->GetFile(key, file); }
  Task<> Remove(std::string key) override { return blobs_->Remove(key); }
  Task<bool> Renew(std::string key) override { return blobs_->Renew(std::move(key)); }
  Task<> Walk(std::string folder, Visitor visit) override {
    return blobs_->Walk(std::move(folder), std::move(visit));
  }

 private:
  std::unique_ptr<BlobStore> blobs_;
  size_t& fetched_;
};

class BlobCache : public testing::Test {
 protected:
  // As a process on that host would.
  std::unique_ptr<BlobStore> Open(const std::string& host) {
    return WithCache(std::make_unique<CountedBlobs>(folder_ / "origin", fetched_), "packs",
                     folder_ / host, 4_MiB);
  }

  // How much it has to fetch to read a range, which it checks.
  size_t Cost(BlobStore& blobs, const std::string& key, size_t offset = 0, size_t length = 2_MiB) {
    fetched_ = 0;
    EXPECT_TRUE(Await(blobs.GetRange(key, offset, length)) == pack_.substr(offset, length));
    return fetched_;
  }

  std::vector<Path> Files(const std::string& host) const {
    std::vector<Path> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_ / host)) {
      if (entry.is_regular_file()) files.push_back(entry);
    }
    return files;
  }

  const std::string pack_ = RandomBytes(8 * kBlock + 100);
  TemporaryFolder folder_;
  size_t fetched_ = 0;
};

TEST_F(BlobCache, KeepsWhatItStoredThroughARestart) {
  Await(Open("a")->Put("packs/1", pack_));
  EXPECT_EQ(Cost(*Open("a"), "packs/1"), 0);
}

TEST_F(BlobCache, FetchesOnlyTheBlocksThatItLacks) {
  Await(Open("a")->Put("packs/1", pack_));
  const auto other = Open("b");
  EXPECT_EQ(Cost(*other, "packs/1", 3 * kBlock - 1, 2), 2 * kBlock);
  EXPECT_EQ(Cost(*other, "packs/1"), pack_.size() - 2 * kBlock);
  EXPECT_EQ(Cost(*other, "packs/1", 5, 3 * kBlock), 0);
}

TEST_F(BlobCache, FetchesOnceForReadersThatComeTogether) {
  Await(Open("a")->Put("packs/1", pack_));
  const auto other = Open("b");
  Await(All(other->GetRange("packs/1", 0, 2_MiB), other->GetRange("packs/1", 0, 2_MiB)));
  EXPECT_EQ(fetched_, pack_.size());
}

TEST_F(BlobCache, StaysInItsBoundAmongProcessesAndKeepsWhatIsInUse) {
  const std::array processes = {Open("a"), Open("a")};
  for (size_t i = 0; i < 10; ++i) {
    Await(processes.at(i % 2)->Put(Format("packs/{}", i), pack_));
    EXPECT_EQ(Cost(*processes[0], "packs/0"), 0);
    uint64_t bytes = 0;
    for (const Path& file : Files("a")) bytes += std::filesystem::file_size(file);
    EXPECT_LE(bytes, 4_MiB);
  }
  EXPECT_EQ(Cost(*processes[0], "packs/9"), 0);
  EXPECT_EQ(Cost(*processes[0], "packs/1"), pack_.size());
}

TEST_F(BlobCache, FetchesAgainWhatIsDamaged) {
  const auto blobs = Open("a");
  Await(blobs->Put("packs/1", pack_));
  for (const Path& file : Files("a")) WriteAt(OpenFile(file, O_WRONLY).get(), 1, "damage");
  EXPECT_EQ(Cost(*blobs, "packs/1"), pack_.size());
  for (const Path& file : Files("a")) std::filesystem::resize_file(file, 50);
  EXPECT_EQ(Cost(*blobs, "packs/1"), pack_.size());
  EXPECT_EQ(Cost(*blobs, "packs/1"), 0);
}

TEST_F(BlobCache, WorksWithoutItsFolder) {
  WriteFile(folder_ / "a", "in the way");
  const auto blobs = Open("a");
  Await(blobs->Put("packs/1", pack_));
  EXPECT_EQ(Cost(*blobs, "packs/1"), pack_.size());
}

TEST_F(BlobCache, DoesNotVouchForOtherBlobs) {
  const auto blobs = Open("a");
  Await(blobs->Put("uploads/1", pack_));
  Await(Open("b")->Remove("uploads/1"));
  EXPECT_THAT(ErrorOf(blobs->GetRange("uploads/1", 0, 1)), StartsWith("NOT_FOUND"));
}

}  // namespace
}  // namespace bulkhead
