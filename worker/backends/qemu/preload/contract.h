// What the worker and the code that it loads into QEMU agree on.
#pragma once

#include <fcntl.h>
#include <unistd.h>

namespace bulkhead {

enum QemuFd : int {
  // It is started with these,
  kMonitorFd = 3,
  kControlFd,
  kEgressFd,
  kMemoryFd,
  kLoadFd,
  kSaveFd,
  // and makes these for the worker to take.
  kRecordedFd = 126,
  kFaultsFd,
};

constexpr const char* kServedMemory = "/vm/served/memory";
constexpr const char* kServedDisk = "/vm/served/disk";

// Makes kMemoryFd the served memory, if the jail has one. The worker cannot open that itself.
inline bool TakeServedMemory() {
  const int served = open(kServedMemory, O_RDONLY);
  return served >= 0 && dup2(served, kMemoryFd) >= 0 && close(served) == 0;
}

// Makes kFaultsFd, if the kernel allows. A userfaultfd is for the memory of whoever makes it.
void OfferFaults();

}  // namespace bulkhead
