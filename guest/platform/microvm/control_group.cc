#include "guest/platform/microvm/control_group.h"

#include <fcntl.h>
#include <sys/mount.h>

#include "base/error.h"
#include "guest/processes/proc_file.h"

namespace bulkhead::guest {
namespace {

class UnifiedGroup final : public ControlGroup {
 public:
  Duration CpuTime() const override { return FirstNumberIn(cpu_) * 1us; }
  uint64_t PeakMemory() const override { return FirstNumberIn(peak_); }

  uint64_t CachedFiles() const override {
    const std::string statistics = ReadFile(path() / "memory.stat");
    const uint64_t files = NumberAfter("file ", statistics);
    return files - std::min(files, NumberAfter("shmem ", statistics));  // Those are on no disk.
  }

  bool RanOutOfMemory() const override {
    return NumberAfter("oom_kill ", ReadFile(path() / "memory.events")) > 0;
  }

 private:
  void Kill() const override { WriteFile(path() / "cgroup.kill", "1"); }

  // Opened ahead, which a parked interpreter's job is then spared. The second is from Linux 5.19.
  const Fd cpu_ = OpenFile(path() / "cpu.stat", O_RDONLY);
  const Fd peak_{open((path() / "memory.peak").c_str(), O_RDONLY | O_CLOEXEC)};
};

}  // namespace

void MountUnifiedGroups() {
  // Without the option, which is from Linux 6.0, joining a group waits for every CPU to be quiet.
  const auto mount_with = [](const char* options) {
    return mount("cgroup2", kControlGroups, "cgroup2", MS_NOSUID | MS_NODEV | MS_NOEXEC, options);
  };
  if (mount_with("favordynmods") != 0) Checked(mount_with(nullptr), "mount the control groups");
  WriteFile(Path(kControlGroups) / "cgroup.subtree_control", "+memory");
}

std::unique_ptr<ControlGroup> NewUnifiedGroup() { return std::make_unique<UnifiedGroup>(); }

}  // namespace bulkhead::guest
