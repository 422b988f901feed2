#include "worker/backends/jail/cgroups.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

#include <algorithm>
#include <thread>

#include "base/clock.h"
#include "base/crypto.h"
#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

constexpr std::string_view kWorkerGroupPrefix = "vms-";

bool IsCgroup(const Path& folder) {
  struct statfs system{};
  return statfs(folder.c_str(), &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC;
}

// To be able to write to a group is not enough: root can write to all of them.
bool IsDelegatedToUs(const Path& group) {
  const auto marked = [&](const char* attribute) {
    char value = 0;
    return getxattr(group.c_str(), attribute, &value, 1) == 1 && value == '1';
  };
  return IsCgroup(group) && (marked("user.delegate") || marked("trusted.delegate")) &&
         access((group / "cgroup.subtree_control").c_str(), W_OK) == 0;
}

Path OwnCgroup() {
  const std::string groups = Exists("/proc/self/cgroup") ? ReadFile("/proc/self/cgroup") : "";
  for (const std::string_view line : Split(groups, '\n')) {
    if (line == "0::/") return "/sys/fs/cgroup";
    if (line.starts_with("0::/")) return Path("/sys/fs/cgroup") / line.substr(4);
  }
  return {};
}

std::vector<Path> Subgroups(const Path& group) {
  std::vector<Path> found;
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(group, gone)) {
    if (entry.is_directory(gone)) found.push_back(entry);
  }
  return found;
}

// Blocks for as long as the processes take to die, so it is for a worker's start and end.
void KillAndRemove(const Path& group) {
  const Fd kill(open((group / "cgroup.kill").c_str(), O_WRONLY | O_CLOEXEC));
  std::ignore = write(kill.get(), "1", 1);
  for (const Stopwatch waited; waited.Elapsed() < 2s; std::this_thread::sleep_for(2ms)) {
    for (const Path& below : Subgroups(group)) rmdir(below.c_str());
    if (rmdir(group.c_str()) == 0 || errno != EBUSY) return;
  }
}

}  // namespace

std::optional<Path> SettleInDelegatedCgroup() {
  Path own = OwnCgroup();
  if (own.filename() == "roles" && IsDelegatedToUs(own.parent_path())) return own.parent_path();
  if (!IsDelegatedToUs(own)) return std::nullopt;
  if (Trim(ReadFile(own / "cgroup.procs")) != std::to_string(getpid())) return std::nullopt;
  MakeFolder(own / "roles", 0755);
  WriteFile(own / "roles/cgroup.procs", "0");
  return own;
}

WorkerCgroup::WorkerCgroup(const Path& delegated, uint32_t max_processes)
    : path_(delegated / Format("{}{}", kWorkerGroupPrefix, RandomHex(4))),
      max_processes_(max_processes) {
  if (!IsCgroup(delegated))
    Fail(Code::kInvalidArgument, "{} is not a cgroup of version 2", Quote(delegated.native()));
  // Or else another worker could take our group for abandoned before we have locked it.
  const Fd turn = OpenFile(delegated, O_RDONLY);
  Checked(flock(turn.get(), LOCK_EX), "lock a cgroup");
  for (const Path& group : Subgroups(delegated)) {
    if (!group.filename().native().starts_with(kWorkerGroupPrefix)) continue;
    const Fd other(open(group.c_str(), O_RDONLY | O_CLOEXEC));
    if (flock(other.get(), LOCK_EX | LOCK_NB) == 0) KillAndRemove(group);
  }

  const std::string offered = ReadFile(delegated / "cgroup.controllers");
  std::string enable = " ";
  for (const char* controller : {"cpu", "memory", "pids"}) {
    if (std::ranges::count(Split(Trim(offered), ' '), controller) > 0) {
      enable += Format("+{} ", controller);
    } else {
      missing_.emplace_back(controller);
    }
  }
  WriteFile(delegated / "cgroup.subtree_control", enable);
  MakeFolder(path_, 0755);
  lock_ = OpenFile(path_, O_RDONLY);
  Checked(flock(lock_.get(), LOCK_EX), "lock a cgroup");
  WriteFile(path_ / "cgroup.subtree_control", enable);
}

WorkerCgroup::~WorkerCgroup() { KillAndRemove(path_); }  // NOLINT(bugprone-exception-escape)

VmmCgroup::VmmCgroup(WorkerCgroup& parent, const VmmLimits& limits)
    : parent_(parent), path_(parent.path_ / std::to_string(++parent.count_)) {
  constexpr uint64_t kPeriodMicros = 100'000;
  MakeFolder(path_, 0755);
  AllowMoreMemory(limits.memory_bytes);
  // Half a core more is for the threads that emulate devices.
  Limit("cpu", Format("{} {}", limits.vcpus * kPeriodMicros + kPeriodMicros / 2, kPeriodMicros));
  Limit("pids", std::to_string(parent.max_processes_ + limits.more_processes));
}

VmmCgroup::~VmmCgroup() { rmdir(path_.c_str()); }

void VmmCgroup::AllowMoreMemory(uint64_t bytes) {
  Limit("memory", std::to_string(memory_bytes_ += bytes));
}

void VmmCgroup::Limit(std::string_view controller, const std::string& value) const {
  if (std::ranges::count(parent_.missing_, controller) == 0)
    WriteFile(path_ / Format("{}.max", controller), value);
}

}  // namespace bulkhead
