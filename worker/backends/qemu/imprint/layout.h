// An imprint is a process in a file, from which any number of copies can carry on.
//
// An emulator translates its guest's code when that first runs, which is nine tenths of the cost of
// a short job, and a VM's snapshot does not keep the translations. An imprint of the emulator does.
// The recorder is loaded into the process and writes the file. The reviver is started in the
// process's place, maps the file copy-on-write, and hands over to the recorder in it.
//
// A copy can be recorded in turn, and runs on. That file has only what has changed since the first.
// It is the base of the copy's next ones, which leave out the pages that it has, until it is stale.
//
// This header is all that those two and the worker share.
#pragma once

#include <array>
#include <csignal>
#include <cstdint>

namespace bulkhead::imprint {

// The process's own descriptors are lower. A copy must be given the like of each.
enum Descriptor : int {
  kImprintFd = 13,
  kFilterFd,
  kTouchesFd,
  kChangesFd,
  kBaseFd,
  kInheritedFds
};

// Sent to the main thread, it has the imprint written. QEMU's threads block nearly all others.
constexpr int kRecordSignal = SIGFPE;

// When a copy is done with that, it sends an event of this name on its monitor.
constexpr const char* kRecordedEvent = "BULKHEAD_RECORDED";

constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kLargestChanges = 64 << 20;  // More would hold the VM up for too long.
// The reviver lies below, where a position-independent program has nothing.
constexpr uint64_t kReviverEnd = 1ULL << 40;

struct Region {
  static constexpr int kZeros = -1;
  static constexpr int kKernel = -2;  // The vDSO and its data, which can only be moved.

  uint64_t address;
  uint64_t size;
  int protection;
  int source;  // One of the above, or a descriptor.
  uint64_t offset;
};

// Pages that a copy will probably use. It is quicker to fetch them together, and before its job.
struct Touch {
  uint64_t address;
  uint64_t size;
  uint64_t written;  // A flag, as wide as the rest so that the file has no padding.
};

// The start of each file.
struct Header {
  uint64_t vdso;
  uint64_t thread_pointer;
  void (*carry_on)();
  uint64_t has_base;  // A flag.
  uint64_t region_count;
  std::array<Region, 16384> regions;  // A later one replaces what it overlaps.
};

}  // namespace bulkhead::imprint
