// A Sentry takes whatever memory its guest asks for. The agent keeps to the machine's size, but a
// guest can undo that, and a host may have no cgroup. So the worker watches too.
#pragma once

#include <sys/types.h>

#include <vector>

#include "base/clock.h"
#include "base/io/files.h"
#include "model/resources.h"

namespace bulkhead {

struct SentryMemory {
  // The most that a machine of this size may have the host hold.
  static SentryMemory LimitFor(const Resources& size);

  // To save or restore its objects, a Sentry needs up to so many times the memory that they take.
  static constexpr uint64_t kSnapshotFactor = 6;

  uint64_t guest = 0;
  uint64_t kernel = 0;  // The Sentry's own, which grows with the guest's processes and files.
};

class MemoryGuard {
 public:
  // Once the Sentry has started or restored its guest.
  MemoryGuard(pid_t sentry, SentryMemory limit);

  SentryMemory Measure() const;
  // How soon it could be over a limit, or nothing if it is.
  std::optional<Duration> TimeToSpare();
  // Gives the Sentry a while to collect the garbage of a save, as it has after a restore.
  void NoteSave() { after_snapshot_ = true; }

 private:
  struct MemoryFile {
    Path descriptor;  // Below /proc. If we held it open, we would be the ones to free it.
    ino_t inode;
  };

  const Path process_;
  const SentryMemory limit_;
  std::vector<MemoryFile> files_;
  bool after_snapshot_ = true;
  uint64_t excused_ = 0;  // Of the kernel's memory, beyond its limit.
  Duration excused_for_{};
};

}  // namespace bulkhead
