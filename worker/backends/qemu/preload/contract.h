// What the worker and the code that it loads into QEMU agree on.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>

namespace bulkhead {

enum QemuFd : int {
  // It is started with these,
  kMonitorFd = 3,
  kControlFd,
  kEgressFd,
  kMemoryFd,
  kLoadFd,
  kSaveFd,
  kServedPartsFd,  // If it has served memory: the offset and length of each part that is needed.
  // keeps this, which is the base of its next imprint,
  kKeptFd = 125,
  // and makes these for the worker to take.
  kRecordedFd,
  kFaultsFd,
};

constexpr const char* kServedMemory = "/vm/served/memory";
constexpr const char* kServedDisk = "/vm/served/disk";

// Maps those parts over a mapping of kMemoryFd, the template's. Its other pages then need no fetch,
// and are shared with all VMs of the template.
inline bool MapServedParts(void* memory) {
  const int served = open(kServedMemory, O_RDONLY);
  if (served < 0) return errno == ENOENT;
  std::array<uint64_t, 2> part{};
  for (off_t at = 0; pread(kServedPartsFd, part.data(), sizeof part, at) == sizeof part;
       at += sizeof part) {
    const auto [offset, length] = part;
    if (syscall(SYS_mmap, static_cast<char*>(memory) + offset, length, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, served, offset) == -1)
      return false;
  }
  return close(served) == 0;
}

// Makes kFaultsFd, if the kernel allows. A userfaultfd is for the memory of whoever makes it.
void OfferFaults();

}  // namespace bulkhead
