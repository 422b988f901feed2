// Keeps track of all that a program starts, however its children detach themselves, and of what
// they use.
#pragma once

#include "base/clock.h"
#include "base/io/files.h"

namespace bulkhead::guest {

constexpr const char* kControlGroups = "/sys/fs/cgroup";
// For each user, so that a fork bomb leaves the agent room to answer.
constexpr uint32_t kMostProcesses = 1024;

class ControlGroup {
 public:
  ControlGroup();
  ControlGroup(const ControlGroup&) = delete;
  virtual ~ControlGroup();

  // For Command::control_group.
  int members() const { return members_.get(); }
  void Signal(int signal) const;

  virtual Duration CpuTime() const = 0;
  // With the files that the kernel has cached for it. 0 if the kernel does not say.
  virtual uint64_t PeakMemory() const { return 0; }
  // What those take now. It costs far more to ask than the two above.
  virtual uint64_t CachedFiles() const { return 0; }
  // Whether any of its processes was killed for lack of memory.
  virtual bool RanOutOfMemory() const = 0;

 protected:
  // It must outrun a fork bomb.
  virtual void Kill() const = 0;
  std::vector<pid_t> Members() const;
  const Path& path() const { return path_; }

 private:
  Path path_;
  Fd members_;
};

}  // namespace bulkhead::guest
