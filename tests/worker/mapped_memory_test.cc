#include "worker/backends/microvm/mapped_memory.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/defer.h"
#include "worker/backends/microvm/memory_file.h"

namespace bulkhead {
namespace {

TEST(UsedFilePages, TellsWrittenPagesFromReadOnesInFilesOfBothKinds) {
  const std::string contents(8_KiB, 'x');
  const TemporaryFolder folder;
  WriteFile(folder / "imprint", contents);
  for (const Fd& file : {OpenFile(folder / "imprint", O_RDONLY), SealedFile(contents)}) {
    void* const mapped = mmap(nullptr, 8_KiB, PROT_READ | PROT_WRITE, MAP_PRIVATE, file.get(), 0);
    ASSERT_NE(mapped, MAP_FAILED);
    const Defer unmap([&] { munmap(mapped, 8_KiB); });
    auto* const bytes = static_cast<volatile char*>(mapped);
    const auto holds = [&](const std::vector<Extent>& extents, uint64_t offset) {
      return std::ranges::any_of(extents, [&](const Extent& extent) {
        return reinterpret_cast<uint64_t>(mapped) + offset - extent.offset < extent.length;
      });
    };
    EXPECT_FALSE(holds(UsedFilePages(getpid()).read, 0));

    bytes[4_KiB] = bytes[0];
    const PagesInUse pages = UsedFilePages(getpid());
    EXPECT_TRUE(holds(pages.read, 0));
    EXPECT_FALSE(holds(pages.written, 0));
    EXPECT_TRUE(holds(pages.written, 4_KiB));
    EXPECT_FALSE(holds(pages.read, 4_KiB));
  }
}

TEST(CompleteDiff, TellsPagesThatWereZeroedFromThePaddingOfAHugePage) {
  const TemporaryFolder folder;
  WriteFile(folder / "guest-memory", std::string(16_KiB, 't'));
  void* const mapped = mmap(nullptr, 16_KiB, PROT_READ | PROT_WRITE, MAP_PRIVATE,
                            OpenFile(folder / "guest-memory", O_RDONLY).get(), 0);
  ASSERT_NE(mapped, MAP_FAILED);
  const Defer unmap([&] { munmap(mapped, 16_KiB); });
  const std::string written = std::string(4_KiB, 'w') + std::string(4_KiB, '\0');
  std::ranges::copy(written, static_cast<char*>(mapped) + 4_KiB);

  // The first page only came along with the two that were written. The last is a hole.
  const Fd diff = NewMemoryFile(std::string(4_KiB, '\0') + written);
  SetFileSize(diff, 16_KiB);
  const std::vector<Extent> pages =
      MappedMemory(getpid(), "/guest-memory").CompleteDiff(diff.get());
  ASSERT_EQ(pages.size(), 1);
  EXPECT_GE(pages[0].length, 12_KiB);
  EXPECT_TRUE(ReadAt(diff.get(), pages[0].offset, pages[0].length) ==
              std::string_view(static_cast<char*>(mapped), pages[0].length));
}

}  // namespace
}  // namespace bulkhead
