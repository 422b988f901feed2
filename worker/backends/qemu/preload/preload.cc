// Loaded into every QEMU, so that it can run on memory that it may not write to, and that comes as
// it is touched. It stands in front of three calls of the C library.
#include <linux/userfaultfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdarg>
#include <cstring>

#include "worker/backends/qemu/preload/contract.h"

namespace bulkhead {
namespace {

static_assert(kMemoryFd == 6);
constexpr const char* kMemoryPath = "/proc/self/fd/6";

off_t served_bytes = 0;

[[gnu::constructor(101)]] void Prepare() {
  if (TakeServedMemory()) served_bytes = lseek(kMemoryFd, 0, SEEK_END);
  OfferFaults();
}

// QEMU opens its memory for writing even to map it privately.
int OpenAsAllowed(const char* path, int flags, mode_t mode) {
  if (served_bytes > 0 && strcmp(path, kMemoryPath) == 0) flags &= ~O_ACCMODE;
  return openat(AT_FDCWD, path, flags, mode);
}

}  // namespace

void OfferFaults() {
  const int faults = static_cast<int>(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY));
  if (faults < 0) return;
  dup3(faults, kFaultsFd, O_CLOEXEC);
  close(faults);
}

#pragma GCC visibility push(default)
int Open(const char* path, int flags, ...) asm("open64");
int OpenFortified(const char* path, int flags) asm("__open64_2");
int Allocate(int file, int mode, off_t offset, off_t length) asm("fallocate64");
int Advise(void* address, size_t length, int advice) asm("madvise");
#pragma GCC visibility pop

int Open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
  const mode_t mode = creates ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return OpenAsAllowed(path, flags, mode);
}

int OpenFortified(const char* path, int flags) { return OpenAsAllowed(path, flags, 0); }

// QEMU drops the pages that a guest has freed only if it can also punch a hole in their file.
int Allocate(int file, int mode, off_t offset, off_t length) {
  if (syscall(SYS_fallocate, file, mode, offset, length) == 0) return 0;
  const bool read_only = errno == EPERM || errno == EBADF;
  return read_only && (mode & FALLOC_FL_PUNCH_HOLE) ? 0 : -1;
}

// With this advice, each fault would fetch 4 MiB.
int Advise(void* address, size_t length, int advice) {
  if (advice == MADV_HUGEPAGE && static_cast<off_t>(length) == served_bytes) return 0;
  return static_cast<int>(syscall(SYS_madvise, address, length, advice));
}

}  // namespace bulkhead
