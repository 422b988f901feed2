#include "guest/processes/control_group.h"

#include <fcntl.h>

#include <csignal>

#include "base/text/format.h"
#include "base/text/text.h"

namespace bulkhead::guest {

ControlGroup::ControlGroup() {
  static uint64_t count = 0;
  path_ = Format("/sys/fs/cgroup/program-{}", ++count);
  MakeFolder(path_, 0755);
  members_ = OpenFile(path_ / "cgroup.procs", O_WRONLY);
}

ControlGroup::~ControlGroup() { rmdir(path_.c_str()); }  // It stays if anything lives on in it.

void ControlGroup::Signal(int signal) const {
  if (signal == SIGKILL) return WriteFile(path_ / "cgroup.kill", "1");  // Outruns a fork bomb.
  const std::string pids = ReadFile(path_ / "cgroup.procs");
  for (const std::string_view line : Split(pids, '\n')) {
    if (const auto pid = ParseNumber<pid_t>(line)) kill(*pid, signal);
  }
}

}  // namespace bulkhead::guest
