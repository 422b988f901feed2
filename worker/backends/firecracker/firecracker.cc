#include "worker/backends/firecracker/firecracker.h"

#include <fcntl.h>

#include <list>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/log.h"
#include "base/metrics.h"
#include "store/reserve.h"
#include "worker/backends/firecracker/firecracker_vm.h"
#include "worker/backends/jail/host_checks.h"
#include "worker/backends/microvm/memory_file.h"

namespace bulkhead {
namespace {

// Raise this with any change to the devices, their paths or the kernel's arguments.
constexpr int kFirecrackerLayout = 1;
constexpr size_t kMostSpares = 4;

// Processes that wait for a VM. The next VMs are likely to have the images of the last.
class Spares {
 public:
  Spares(const FirecrackerProgram& program, Jailer& jailer) : program_(program), jailer_(jailer) {}

  // A spare, or else one that is started now.
  Task<std::unique_ptr<FirecrackerProcess>> Take(FirecrackerProcess::Plan plan) {
    static Counter takes("bulkhead_vmm_spares_total",
                         "Firecracker processes taken, by whether one was started ahead.");
    spares_.remove_if([](const Spare& spare) { return spare.process->jail().exited(); });
    const auto found = std::ranges::find(spares_, Kind(plan), &Spare::kind);
    takes.Add({{"result", found == spares_.end() ? "miss" : "hit"}});
    if (found != spares_.end()) {
      auto process = std::move(found->process);
      spares_.erase(found);
      Replenish(plan);
      co_return process;
    }
    auto process = co_await FirecrackerProcess::Start(jailer_, program_, plan);
    Replenish(plan);
    co_return process;
  }

 private:
  struct Spare {
    std::string kind;
    std::unique_ptr<FirecrackerProcess> process;
  };

  // With the inodes, since a path may come to name another image.
  static std::string Kind(const FirecrackerProcess::Plan& plan) {
    std::string kind = Format("{} {}", plan.memory_mib, plan.vcpus);
    for (const JailSpec::Mount& image : plan.mounts)
      kind += Format(" {} {}", InodeOf(OpenFile(image.host, O_PATH).get()), image.host.native());
    return kind;
  }

  // Every take starts one, so each miss adds one for the next burst.
  void Replenish(const FirecrackerProcess::Plan& plan) {
    if (starting_.size() >= kMostSpares) return;
    starting_.Spawn([this, plan]() -> Task<> {
      if (const auto error = co_await Failure(Add(plan)))
        LogWarning("cannot start a VMM ahead of need", {{"error", error->what()}});
    });
  }

  Task<> Add(const FirecrackerProcess::Plan& plan) {
    Spare spare{Kind(plan), co_await FirecrackerProcess::Start(jailer_, program_, plan)};
    spares_.push_back(std::move(spare));
    if (spares_.size() > kMostSpares) spares_.pop_front();
  }

  const FirecrackerProgram& program_;
  Jailer& jailer_;
  std::list<Spare> spares_;
  TaskSet starting_;
};

class Firecracker final : public Vmm {
 public:
  Firecracker(FirecrackerProgram program, CpuTemplate cpu, DiskRates rates, Jailer& jailer)
      : program_(std::move(program)), cpu_(std::move(cpu)), rates_(rates), jailer_(jailer) {
    if (!jailer.gives_own_users()) {
      program_.jailer.clear();
    } else if (program_.jailer.empty()) {
      without_jailer_ = "it is not installed; put it on the PATH, or set firecracker.jailer";
    } else if (!jailer.can_hold_roots()) {
      without_jailer_ = "the data folder is mounted nodev or noexec; choose another";
      program_.jailer.clear();
    }
  }

  std::string name() const override { return "firecracker"; }
  std::string accelerator() const override { return "kvm"; }
  std::string fingerprint() const override {
    // Even a patch release may change the format. KVM's state may mean something else to another
    // kernel.
    return Format("{}; snapshot format {}; host kernel {}", ReleaseAndHardware(),
                  program_.snapshot_format.ToString(), HostKernelSeries());
  }
  // Those say too little to rule a host out. Firecracker itself refuses a format that it lacks.
  std::vector<std::string> earlier_fingerprints() const override { return {ReleaseAndHardware()}; }

  Task<std::vector<std::string>> Gaps() override {
    std::vector<std::string> gaps = jailer_.gaps();
    if (!without_jailer_.empty()) {
      gaps.push_back(Format("Firecracker runs under bubblewrap without its jailer, because {}.",
                            without_jailer_));
    }
    for (const Path& trusted : {program_.path, program_.jailer}) {
      if (const auto weak = geteuid() == 0 ? ReplaceableThrough(trusted) : std::nullopt) {
        gaps.push_back(Format("Another user could replace {}. Let only root write to {}.",
                              trusted.native(), weak->native()));
      }
    }
    const auto process = co_await FirecrackerProcess::Start(jailer_, program_, {});
    co_await process->Call("GET", "/version", "");
    if (!process->has_seccomp_filter()) {
      gaps.push_back(Format("{} was built without a seccomp filter. Use the official release.",
                            program_.path.native()));
    }
    co_return gaps;
  }

  // Firecracker takes a path, so this gives the file a name that can be linked into jails. They
  // share its pages, and mount it read-only.
  Task<SharedFd> HoldMemory(Path file) override {
    return Offload([file, parent = jailer_.folder()] {
      struct Held {
        TemporaryFolder folder;
        Fd file;
      };
      const auto held = std::make_shared<Held>(Held{TemporaryFolder(parent, "memory-")});
      const Path name = held->folder / "memory";
      if (linkat(AT_FDCWD, file.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
        RequireDiskSpace(parent, BytesOnDisk(file));
        CopySparse(OpenFile(file, O_RDONLY).get(), OpenFile(name, O_WRONLY | O_CREAT).get());
      }
      held->file = OpenFile(name, O_RDONLY);
      return SharedFd(held, &held->file);
    });
  }

  Task<std::unique_ptr<Vm>> Boot(const VmSpec& spec, const BootFiles& files) override {
    FirecrackerProcess::Plan plan = PlanFor(spec);
    plan.mounts.insert(plan.mounts.end(),
                       {{files.kernel, FirecrackerVm::kKernel},
                        {files.initramfs, FirecrackerVm::kInitramfs},
                        {spec.disk, FirecrackerProcess::kDisk, /*writable=*/true}});
    auto vm = std::make_unique<FirecrackerVm>(
        co_await FirecrackerProcess::Start(jailer_, program_, std::move(plan)), spec);
    co_await Explained(*vm, vm->Configure(spec, cpu_, rates_));
    co_return vm;
  }

  Task<std::unique_ptr<Vm>> Restore(const VmSpec& spec, std::string_view devices) override {
    // A spare would outlast the files of its volumes.
    auto vm = std::make_unique<FirecrackerVm>(
        co_await (spec.volume_drives.empty()
                      ? spares_.Take(PlanFor(spec))
                      : FirecrackerProcess::Start(jailer_, program_, PlanFor(spec))),
        spec);
    co_await Explained(*vm, vm->Load(spec, devices, rates_));
    co_return vm;
  }

 private:
  std::string ReleaseAndHardware() const {
    return Format("firecracker {}.{}; kvm on {}; layout {}", program_.version.numbers[0],
                  program_.version.numbers[1], cpu_.Fingerprint(), kFirecrackerLayout);
  }

  static FirecrackerProcess::Plan PlanFor(const VmSpec& spec) {
    return {spec.memory_mib, spec.vcpus, FirecrackerVm::Images(spec)};
  }

  FirecrackerProgram program_;
  CpuTemplate cpu_;
  DiskRates rates_;
  Jailer& jailer_;
  std::string without_jailer_;
  Spares spares_{program_, jailer_};
};

}  // namespace

std::unique_ptr<Vmm> NewFirecracker(FirecrackerProgram program, CpuTemplate cpu, DiskRates rates,
                                    Jailer& jailer) {
  return std::make_unique<Firecracker>(std::move(program), std::move(cpu), rates, jailer);
}

}  // namespace bulkhead
