// Keeps track of all that a program starts, however its children detach themselves, and of what
// they use.
#pragma once

#include "base/clock.h"
#include "base/io/files.h"

namespace bulkhead::guest {

// Once, at boot.
void MountControlGroups();

class ControlGroup {
 public:
  ControlGroup();
  ControlGroup(const ControlGroup&) = delete;
  ~ControlGroup();

  // For Command::control_group.
  int members() const { return members_.get(); }
  void Signal(int signal) const;

  Duration CpuTime() const;
  // With the files that the kernel has cached for it.
  uint64_t PeakMemory() const;
  // What those take now. It costs far more to ask than the two above.
  uint64_t CachedFiles() const;
  // Whether the kernel has killed any of its processes for lack of memory.
  bool RanOutOfMemory() const;

 private:
  Path path_;
  Fd members_;
  // Opened ahead, which a parked interpreter's job is then spared.
  Fd cpu_;
  Fd peak_;
};

}  // namespace bulkhead::guest
