#include "worker/vmm/memory_file.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/defer.h"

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

}  // namespace
}  // namespace bulkhead
