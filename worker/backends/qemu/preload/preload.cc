// Loaded into every QEMU, so that it can run on memory that it may not write to, and that comes as
// it is touched. It stands in front of three calls of the C library.
#include <linux/userfaultfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>

#include "worker/backends/qemu/preload/contract.h"

namespace bulkhead {
namespace {

void* served_memory = nullptr;

[[gnu::constructor]] void Prepare() { OfferFaults(); }

bool IsMemoryFile(int file) {
  struct stat given{};
  struct stat memory{};
  return fstat(file, &given) == 0 && fstat(kMemoryFd, &memory) == 0 &&
         given.st_dev == memory.st_dev && given.st_ino == memory.st_ino;
}

}  // namespace

void OfferFaults() {
  const int faults = static_cast<int>(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY));
  if (faults < 0) return;
  dup3(faults, kFaultsFd, O_CLOEXEC);
  close(faults);
}

#pragma GCC visibility push(default)
void* Map(void* address, size_t length, int protection, int flags, int file,
          off_t offset) asm("mmap64");
int Allocate(int file, int mode, off_t offset, off_t length) asm("fallocate64");
int Advise(void* address, size_t length, int advice) asm("madvise");
#pragma GCC visibility pop

void* Map(void* address, size_t length, int protection, int flags, int file, off_t offset) {
  const long result = syscall(SYS_mmap, address, length, protection, flags, file, offset);
  void* const mapped = reinterpret_cast<void*>(result);  // NOLINT(performance-no-int-to-ptr)
  if (mapped == MAP_FAILED || !IsMemoryFile(file) || access(kServedMemory, F_OK) != 0)
    return mapped;
  served_memory = mapped;
  return MapServedParts(mapped) ? mapped : MAP_FAILED;
}

// QEMU drops the pages that a guest has freed only if it can also punch a hole in their file.
int Allocate(int file, int mode, off_t offset, off_t length) {
  if (syscall(SYS_fallocate, file, mode, offset, length) == 0) return 0;
  return errno == EPERM && IsMemoryFile(file) ? 0 : -1;
}

// With this advice, each fault would fetch 4 MiB.
int Advise(void* address, size_t length, int advice) {
  if (advice == MADV_HUGEPAGE && address == served_memory) return 0;
  return static_cast<int>(syscall(SYS_madvise, address, length, advice));
}

}  // namespace bulkhead
