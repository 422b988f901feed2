// Becomes the process that an imprint holds. See layout.h.
//
// A guest ran in that process, so the imprint is trusted no more than a running VMM. The system
// call filter is a file of its own, taken before the guest ran, and is in force before any of the
// imprint is read.
#include <asm/prctl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <algorithm>
#include <span>

#include "worker/backends/qemu/imprint/layout.h"
#include "worker/backends/qemu/imprint/require.h"
#include "worker/backends/qemu/preload/contract.h"

namespace bulkhead::imprint {
namespace {

void Confine() {
  static std::array<sock_filter, BPF_MAXINSNS> instructions;
  const ssize_t bytes = pread(kFilterFd, instructions.data(), sizeof instructions, 0);
  Require(bytes > 0, "read the filter");
  const sock_fprog filter{static_cast<uint16_t>(bytes / sizeof(sock_filter)), instructions.data()};
  Require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "give up privileges");
  Require(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0, "install the filter");
}

void MoveKernelPages(std::span<const Region> regions, uint64_t recorded_vdso, uint64_t from,
                     uint64_t to) {
  for (const Region& region : regions) {
    if (region.source != Region::kKernel) continue;
    const uint64_t place = region.address - recorded_vdso;
    Require(syscall(SYS_mremap, from + place, region.size, region.size,
                    MREMAP_MAYMOVE | MREMAP_FIXED, to + place) != -1,
            "move the vDSO");
  }
}

void Map(const Region& region) {
  const int zeros = region.source == Region::kZeros ? MAP_ANONYMOUS : 0;
  Require(
      syscall(SYS_mmap, region.address, region.size, region.protection,
              MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE | zeros, region.source, region.offset) != -1,
      "map the imprint");
}

// It is only advice, which a kernel before 5.14 does not know.
void Prefetch() {
  static std::array<Touch, 1024> touches;
  off_t offset = 0;
  for (ssize_t bytes; (bytes = pread(kTouchesFd, touches.data(), sizeof touches, offset)) > 0;) {
    offset += bytes;
    for (const Touch& touch : std::span(touches.data(), bytes / sizeof(Touch))) {
      syscall(SYS_madvise, touch.address, touch.size,
              touch.written ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
    }
  }
}

void Revive() {
  static Header header;
  const int latest = fcntl(kChangesFd, F_GETFD) < 0 ? kImprintFd : kChangesFd;
  const auto read = [latest](void* into, size_t bytes, off_t offset) {
    Require(pread(latest, into, bytes, offset) == static_cast<ssize_t>(bytes), "read it");
  };
  read(&header, offsetof(Header, regions), 0);
  Require(header.region_count <= header.regions.size(), "understand it");
  const std::span regions(header.regions.data(), header.region_count);
  read(regions.data(), regions.size_bytes(), offsetof(Header, regions));

  constexpr uint64_t kOutOfTheWay = kReviverEnd / 2;
  MoveKernelPages(regions, header.vdso, getauxval(AT_SYSINFO_EHDR), kOutOfTheWay);
  for (const Region& region : regions) {
    if (region.source != Region::kKernel) Map(region);
  }
  const auto memory = std::ranges::find(regions, kMemoryFd, &Region::source);
  Require(memory != regions.end(), "find the memory");
  const uint64_t base = memory->address - memory->offset;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  Require(MapServedParts(reinterpret_cast<void*>(base)), "map the memory");
  MoveKernelPages(regions, header.vdso, kOutOfTheWay, header.vdso);
  Prefetch();
  syscall(SYS_arch_prctl, ARCH_SET_FS, header.thread_pointer);
  header.carry_on();
  _exit(1);  // Before a tail call, the stack's canary would be compared with the other thread's.
}

}  // namespace
}  // namespace bulkhead::imprint

int main() {
  bulkhead::imprint::Confine();
  // The stack that the kernel gave us may lie where the imprint's does.
  static std::array<char, 64 << 10> stack;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = stack.data(), .ss_size = stack.size()};
  makecontext(&context, bulkhead::imprint::Revive, 0);
  return setcontext(&context);
}
