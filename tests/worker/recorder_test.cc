#include <dlfcn.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <span>

#include "base/bytes.h"
#include "base/defer.h"
#include "worker/backends/microvm/memory_file.h"
#include "worker/backends/qemu/imprint/layout.h"

namespace bulkhead {

std::string_view RecorderBinary();

namespace {

[[noreturn]] void RecordThisProcess(const TemporaryFolder& folder) {
  close_range(STDERR_FILENO + 1, UINT32_MAX, 0);
  dup2(OpenFile(folder / "imprint", O_WRONLY | O_CREAT).get(), imprint::kImprintFd);
  dlopen((folder / "recorder").c_str(), RTLD_NOW);
  raise(imprint::kRecordSignal);
  _exit(1);
}

TEST(Recorder, KeepsAGuardPageThatTheMemoryMapDoesNotShow) {
  if (dlsym(RTLD_DEFAULT, "__asan_init")) GTEST_SKIP() << "the sanitizer's memory is too large";
  constexpr int kInstallGuard = 102;  // MADV_GUARD_INSTALL, as glibc 2.42 does it for a stack.
  auto* const stack = static_cast<char*>(
      mmap(nullptr, 12_KiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const Defer unmap([&] { munmap(stack, 12_KiB); });
  std::fill_n(stack, 12_KiB, 's');
  if (madvise(stack + 4_KiB, 4_KiB, kInstallGuard) != 0) GTEST_SKIP() << "needs Linux 6.13";

  const TemporaryFolder folder;
  WriteFile(folder / "recorder", RecorderBinary(), 0700);
  ASSERT_EXIT(RecordThisProcess(folder), testing::ExitedWithCode(0), "");

  const auto header = std::make_unique<imprint::Header>();
  ReadAt(OpenFile(folder / "imprint", O_RDONLY).get(), 0, sizeof *header)
      .copy(reinterpret_cast<char*>(header.get()), sizeof *header);
  const auto protection_at = [&](const char* page) {
    for (const imprint::Region& region : std::span(header->regions).first(header->region_count)) {
      if (reinterpret_cast<uint64_t>(page) - region.address < region.size) return region.protection;
    }
    return -1;
  };
  EXPECT_EQ(protection_at(stack), PROT_READ | PROT_WRITE);
  EXPECT_EQ(protection_at(stack + 4_KiB), PROT_NONE);
  EXPECT_EQ(protection_at(stack + 8_KiB), PROT_READ | PROT_WRITE);
}

}  // namespace
}  // namespace bulkhead
