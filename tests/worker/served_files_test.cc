#include <fcntl.h>

#include <random>

#include "base/async/offload.h"
#include "tests/snapshots/snapshots_fixture.h"
#include "worker/backends/microvm/lazy/served_disk.h"
#include "worker/backends/microvm/lazy/served_memory.h"
#include "worker/backends/microvm/memory_file.h"

namespace bulkhead {
namespace {

class ServedFiles : public Snapshots {
 protected:
  void SetUp() override {
    if (const std::string error = ErrorOf([&] { server_of_files_.emplace(); }); error != "no error")
      GTEST_SKIP() << error;
    served_ = server_of_files_->NewFolder();
    record_ = Await(Save(pages_, Await(Save(RandomPages(1000, 1)))));
    fetcher_ = std::make_shared<PageFetcher>(Await(contents_.Open(owner_.tenant, record_)));
  }

  PageFetcher::Source Source() const { return fetcher_->SourceOf(fetcher_->snapshot().memory()); }

  std::string LaidOver(std::string bytes) const {
    for (const auto& [number, page] : pages_) bytes.replace(number * kPageBytes, kPageBytes, page);
    return bytes;
  }

  // Not on the loop, which has to answer.
  std::string ReadServed(const char* name, Extent extent) const {
    return Await(Offload([=, file = served_->path() / name] {
      return ReadAt(OpenFile(file, O_RDONLY).get(), extent.offset, extent.length);
    }));
  }

  static constexpr size_t kSize = 64 * kPageBytes;
  const Contents pages_ = RandomPages(10, 30);
  SnapshotRecord record_;
  std::optional<FileServer> server_of_files_;
  std::unique_ptr<FileServer::Folder> served_;
  std::shared_ptr<PageFetcher> fetcher_;
};

TEST_F(ServedFiles, MemoryIsTheSnapshotOverItsTemplateAndCannotBeChanged) {
  const std::string beneath = RandomBytes(kSize);
  served_->Add("memory", std::make_shared<ServedMemory>(
                             PageFile{Share(SealedFile(beneath)), 0, kSize}, Source()));
  EXPECT_TRUE(ReadServed("memory", {0, 2 * kSize}) == LaidOver(beneath));
  const Path file = served_->path() / "memory";
  EXPECT_EQ(open(file.c_str(), O_RDWR), -1);
  EXPECT_EQ(truncate(file.c_str(), 0), -1);
  served_.reset();
  EXPECT_FALSE(Exists(file));
}

TEST_F(ServedFiles, ADiskAgreesWithAModelAndItsChangesGiveTheSame) {
  const PageFile file{Share(NewMemoryFile()), 0, kSize};
  SetFileSize(*file.file, kSize);
  const auto changes = std::make_shared<ChangeLog>();
  served_->Add("disk", std::make_shared<ServedDisk>(file, Source(), changes));
  std::string model = LaidOver(std::string(kSize, '\0'));
  std::string rebuilt = model;
  std::mt19937 random(1);
  const auto any_extent = [&](size_t longest) {
    const size_t unit = random() % 2 ? 512 : kPageBytes;
    const size_t offset = random() % (kSize / unit) * unit;
    return Extent{offset, std::min(kSize - offset, (1 + random() % longest) * unit)};
  };
  for (int step = 0; step < 30; ++step) {
    const auto [offset, length] = any_extent(3);
    const std::string bytes = RandomBytes(length);
    Await(Offload([=, disk = served_->path() / "disk"] {
      WriteAt(OpenFile(disk, O_WRONLY).get(), offset, bytes);
    }));
    model.replace(offset, length, bytes);
    const Extent read = any_extent(40);
    ASSERT_TRUE(ReadServed("disk", read) == model.substr(read.offset, read.length)) << step;
  }
  for (const Extent& extent : changes->Collect())
    rebuilt.replace(extent.offset, extent.length, file.Read(extent));
  EXPECT_TRUE(rebuilt == model);
}

TEST_F(ServedFiles, ADamagedPageRaisesTheAlarmAndIsNeverGiven) {
  served_->Add("memory", std::make_shared<ServedMemory>(
                             PageFile{Share(SealedZeros(kSize)), 0, kSize}, Source()));
  bool alarmed = false;
  const auto alarm = fetcher_->OnDamage([&] { alarmed = true; });
  WriteAt(OpenFile(LastPackOf(record_), O_WRONLY).get(), 100, "damage");
  EXPECT_THAT(ErrorOf([&] { ReadServed("memory", {10 * kPageBytes, 1}); }),
              HasSubstr("Input/output error"));
  EXPECT_TRUE(alarmed);
}

}  // namespace

}  // namespace bulkhead
