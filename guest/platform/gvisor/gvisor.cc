#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include <csignal>

#include "base/async/combinators.h"
#include "base/io/fd_stream.h"
#include "base/text/text.h"
#include "guest/platform/gvisor/capture.h"
#include "guest/platform/gvisor/oom_killer.h"
#include "guest/platform/platform.h"
#include "guest/processes/proc_file.h"
#include "model/volume_spec.h"

namespace bulkhead::guest {
namespace {

// gVisor has only version 1 of control groups, with a tree for each controller.
class GvisorGroup final : public ControlGroup {
 public:
  explicit GvisorGroup(const OomKiller& oom_killer) : oom_killer_(oom_killer) {}

  Duration CpuTime() const override {
    return NumberAfter("", ReadFile(path() / "cpuacct.usage")) * 1ns;
  }
  bool RanOutOfMemory() const override { return oom_killer_.HasKilledIn(path().filename()); }

 private:
  // Killing is far quicker than forking, so a few rounds catch up with any bomb.
  void Kill() const override {
    std::set<pid_t> killed;
    for (int round = 0; round < 100; ++round) {
      const size_t before = killed.size();
      for (const pid_t pid : Members()) {
        if (killed.insert(pid).second) kill(pid, SIGKILL);
      }
      if (killed.size() == before) return;
    }
  }

  const OomKiller& oom_killer_;
};

// Root is exempt from the limit of each user, and every process here is one of the host's too.
void LimitAllProcesses() {
  Mount("cgroup", "/pids", "cgroup", 0, "pids");
  MakeFolder("/pids/guest");
  WriteFile("/pids/guest/pids.max", std::to_string(2 * kMostProcesses));
  WriteFile("/pids/guest/cgroup.procs", "0");
}

// The Sentry has more than the machine was given. The working folder is the new root.
void ShowOnlyCpus(int count) {
  cpu_set_t cpus{};
  for (int cpu = 0; cpu < count; ++cpu) CPU_SET(cpu, &cpus);
  Checked(sched_setaffinity(0, sizeof cpus, &cpus), "choose the CPUs");
  WriteFile("/cpus", count == 1 ? "0\n" : Format("0-{}\n", count - 1), 0444);
  for (const char* list : {"online", "possible", "present"})
    Checked(
        mount("/cpus", (Path("sys/devices/system/cpu") / list).c_str(), nullptr, MS_BIND, nullptr),
        "list the CPUs");
}

// The host has mounted them. See worker/backends/gvisor/oci_spec.h.
RootParts FindRootParts() {
  RootParts parts;
  for (Path image; Exists(image = Format("/image{}", parts.images.size()));)
    parts.images.push_back(image);
  if (Exists("/seed")) parts.seed = "/seed";
  return parts;
}

// A restore puts other images in their place, so until then nothing may look into them: the Sentry
// would remember what it saw.
void CoverVolumeDrives() {
  if (!Exists("/volume0")) return;
  const Path folder = std::string("/new") + kVolumeDrivesFolder;
  MakeFolder(folder);
  for (size_t i = 0; i < kVolumeDrives; ++i)
    Mount(Format("/volume{}", i), folder / std::to_string(i), nullptr, MS_BIND);
  Mount("tmpfs", folder, "tmpfs", MS_RDONLY);
}

class GvisorPlatform final : public Platform {
 public:
  explicit GvisorPlatform(int vcpus) : vcpus_(vcpus) {}

  Layers Boot() override {
    // Linux would spare its first process these.
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP})
      signal(number, SIG_IGN);
    LimitAllProcesses();
    Layers layers = AssembleRoot(FindRootParts());
    ShowOnlyCpus(vcpus_);
    CoverVolumeDrives();
    // The old root goes, and with it the seed, which a restore would not have.
    Checked(syscall(SYS_pivot_root, ".", "."), "enter the root");
    Checked(umount2(".", MNT_DETACH), "leave the first root");
    Checked(chdir("/"), "enter the root");
    Mount("cgroup", kControlGroups, "cgroup", MS_NOSUID | MS_NODEV | MS_NOEXEC, "cpuacct");
    return layers;
  }

  Task<> Tend() override { return oom_killer_.Run(); }

  // They are our standard input and output, the only sockets of the host that a restore replaces.
  Task<> ServeChannel(std::string name, Link& link) override {
    FdStream channel{Fd(name == "control" ? STDIN_FILENO : STDOUT_FILENO)};
    for (;; co_await Sleep(100ms)) co_await link.Serve(channel);
  }

  // Both are the host's.
  void Reseed(std::string_view /*entropy*/) override {}
  void SetClock(int64_t /*unix_nanos*/) override {}

  std::unique_ptr<ConnectionCapture> CaptureConnections(const Fd& listener,
                                                        const Fd& /*name_server*/) override {
    return CaptureByRedirect(listener);
  }
  std::unique_ptr<ControlGroup> NewControlGroup() override {
    return std::make_unique<GvisorGroup>(oom_killer_);
  }

  CpuTicks ReadCpuTicks() override {
    return {NumberAfter("", ReadFile(Path(kControlGroups) / "cpuacct.usage")),
            static_cast<uint64_t>(Now().time_since_epoch() / 1ns * vcpus_)};
  }

  bool dates_mapped_writes() const override { return false; }
  std::string overlay_options() const override { return ""; }
  bool can_rehearse_volumes() const override { return false; }

  void RevealVolumes(const std::vector<std::string>& /*labels*/) override {
    Checked(umount2(kVolumeDrivesFolder, MNT_DETACH), "reach the volumes");
  }
  Task<> GrowDisk(const Layers& /*layers*/, uint64_t /*bytes*/) override {
    Fail(Code::kConflict, "this disk grows only at a reboot");
  }

 private:
  const int vcpus_;
  OomKiller oom_killer_;
};

}  // namespace

std::unique_ptr<Platform> NewGvisorPlatform(int vcpus) {
  return std::make_unique<GvisorPlatform>(vcpus);
}

}  // namespace bulkhead::guest
