#include "snapshots/changes.h"

#include <fcntl.h>

#include "tests/support/async.h"

namespace bulkhead {
namespace {

class Changes : public testing::Test {
 protected:
  Changes() { SetFileSize(*disk_.file, disk_.size); }

  void Write(uint64_t page, std::string_view text) const {
    WriteAt(disk_.file->get(), page * kPageBytes, text);
  }

  PageCopies Copy() {
    hashes_.CompareFile(disk_, log_);
    return CopyPages(disk_, log_.Collect(), folder_.path());
  }

  const TemporaryFolder folder_;
  const PageFile disk_{Share(OpenFile(folder_ / "disk", O_RDWR | O_CREAT)), 0, 1_MiB};
  PageHashes hashes_;
  ChangeLog log_;
};

TEST_F(Changes, AreThePagesThatDifferOrHaveBecomeHoles) {
  for (const uint64_t page : {1, 2, 3, 200}) Write(page, "a");
  EXPECT_THAT(Copy().numbers, testing::IsSupersetOf({1, 2, 3, 200}));
  log_.Forget();
  Write(1, "b");
  Write(2, "a");
  ASSERT_EQ(fallocate(disk_.file->get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      200 * kPageBytes, kPageBytes),
            0);
  const PageCopies copies = Copy();
  EXPECT_THAT(copies.numbers, ElementsAre(1, 200));
  EXPECT_EQ(ReadAt(copies.file->get(), 0, 1), "b");
}

TEST_F(Changes, StayUntilASnapshotThatHasThemIsSafe) {
  log_.Add(Extent{1 * kPageBytes, 1});
  Copy();  // This snapshot fails.
  log_.Add(Extent{5 * kPageBytes - 1, 2});
  EXPECT_THAT(Copy().numbers, ElementsAre(1, 4, 5));
  log_.Add(Extent{4 * kPageBytes, 1});  // While this one is stored.
  log_.Forget();
  EXPECT_THAT(Copy().numbers, ElementsAre(4));
}

}  // namespace

}  // namespace bulkhead
