#include "guest/processes/control_group.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>

#include "base/error.h"
#include "base/text/format.h"
#include "guest/processes/proc_file.h"

namespace bulkhead::guest {
namespace {

std::vector<Path>& AbandonedGroups() {
  static auto* const paths = new std::vector<Path>;
  return *paths;
}

}  // namespace

ControlGroup::ControlGroup() {
  // Not as each is given up: its processes may live on, and the kernel's clearing up after a
  // rehearsal would fall in the job's time.
  if (AbandonedGroups().size() >= 8)
    std::erase_if(AbandonedGroups(),
                  [](const Path& path) { return rmdir(path.c_str()) == 0 || errno == ENOENT; });

  static uint64_t count = 0;
  path_ = Format("{}/program-{}", kControlGroups, ++count);
  Checked(mkdir(path_.c_str(), 0755), "make a control group");
  members_ = OpenFile(path_ / "cgroup.procs", O_WRONLY);
}

ControlGroup::~ControlGroup() { AbandonedGroups().push_back(std::move(path_)); }

void ControlGroup::Signal(int signal) const {
  if (signal == SIGKILL) return Kill();
  for (const pid_t pid : Members()) kill(pid, signal);
}

std::vector<pid_t> ControlGroup::Members() const {
  const std::vector<uint64_t> pids = NumbersAfter("", ReadFile(path_ / "cgroup.procs"));
  return {pids.begin(), pids.end()};
}

}  // namespace bulkhead::guest
