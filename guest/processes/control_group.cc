#include "guest/processes/control_group.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/error.h"
#include "base/text/format.h"
#include "base/text/text.h"

namespace bulkhead::guest {
namespace {

constexpr const char* kControlGroups = "/sys/fs/cgroup";

std::vector<Path>& AbandonedGroups() {
  static auto* const paths = new std::vector<Path>;
  return *paths;
}

// In one system call. 0 if there is none.
uint64_t FirstNumberIn(const Fd& file) {
  std::array<char, 64> text{};
  std::ignore = pread(file.get(), text.data(), text.size() - 1, 0);
  return std::strtoull(text.data() + std::strcspn(text.data(), "0123456789"), nullptr, 10);
}

uint64_t CounterNamed(std::string_view wanted, std::string_view lines) {
  for (const std::string_view line : Split(lines, '\n')) {
    if (const auto [name, count] = Cut(line, ' '); name == wanted)
      return ParseNumber<uint64_t>(count).value_or(0);
  }
  return 0;
}

}  // namespace

void MountControlGroups() {
  // Without the option, which is from Linux 6.0, joining a group waits for every CPU to be quiet.
  const auto mount_with = [](const char* options) {
    return mount("cgroup2", kControlGroups, "cgroup2", MS_NOSUID | MS_NODEV | MS_NOEXEC, options);
  };
  if (mount_with("favordynmods") != 0) Checked(mount_with(nullptr), "mount the control groups");
  WriteFile(Path(kControlGroups) / "cgroup.subtree_control", "+memory");
}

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
  cpu_ = OpenFile(path_ / "cpu.stat", O_RDONLY);
  peak_ = Fd(open((path_ / "memory.peak").c_str(), O_RDONLY | O_CLOEXEC));  // From Linux 5.19.
}

ControlGroup::~ControlGroup() { AbandonedGroups().push_back(std::move(path_)); }

void ControlGroup::Signal(int signal) const {
  if (signal == SIGKILL) return WriteFile(path_ / "cgroup.kill", "1");  // Outruns a fork bomb.
  const std::string pids = ReadFile(path_ / "cgroup.procs");
  for (const std::string_view line : Split(pids, '\n')) {
    if (const auto pid = ParseNumber<pid_t>(line)) kill(*pid, signal);
  }
}

Duration ControlGroup::CpuTime() const { return FirstNumberIn(cpu_) * 1us; }

uint64_t ControlGroup::PeakMemory() const { return FirstNumberIn(peak_); }

uint64_t ControlGroup::CachedFiles() const {
  const std::string statistics = ReadFile(path_ / "memory.stat");
  const uint64_t files = CounterNamed("file", statistics);
  return files - std::min(files, CounterNamed("shmem", statistics));  // Those are on no disk.
}

bool ControlGroup::RanOutOfMemory() const {
  return CounterNamed("oom_kill", ReadFile(path_ / "memory.events")) > 0;
}

}  // namespace bulkhead::guest
