#include "worker/vmm/qemu.h"

#include <x86intrin.h>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/io/socket.h"
#include "base/text.h"
#include "worker/vmm/console.h"
#include "worker/vmm/memory_file.h"
#include "worker/vmm/platform.h"
#include "worker/vmm/qmp.h"

namespace bulkhead {
namespace {

// The descriptors that QEMU is started with.
enum QemuFd { kMonitorFd = 3, kControlFd, kEgressFd, kMemoryFd, kLoadFd, kSaveFd };

// Raise this with any change to the devices or the kernel's arguments, which snapshots depend on.
constexpr int kDeviceLayout = 2;

// Beyond the guest's memory: mostly the emulator's translation cache, and the disks' page cache.
constexpr uint64_t kQemuOverhead = 256_MiB;

Path SocketPath(const Path& folder, Channel channel) {
  return folder / (channel == Channel::kControl ? "control" : "egress");
}

// An emulated guest reads the host's time-stamp counter, but cannot time it reliably.
Task<uint64_t> MeasureTscKhz() {
  const auto sample = [] {  // The tightest of several, in case one is interrupted.
    std::tuple best{UINT64_MAX, uint64_t{0}, Now()};
    for (int i = 0; i < 16; ++i) {
      const uint64_t before = __rdtsc();
      const Time time = Now();
      best = std::min(best, {__rdtsc() - before, before, time});
    }
    return std::pair{std::get<1>(best), std::get<2>(best)};
  };
  const auto [first_ticks, first_time] = sample();
  co_await Sleep(50ms);
  const auto [ticks, time] = sample();
  co_return static_cast<uint64_t>(static_cast<double>(ticks - first_ticks) /
                                  Seconds(time - first_time) / 1e3);
}

class QemuVm final : public Vm {
 public:
  explicit QemuVm(const VmSpec& spec)
      : folder_(spec.folder),
        memory_bytes_(spec.memory_mib * 1_MiB),
        memory_inode_(InodeOf(spec.memory_fd)) {}

  Task<> Start(Jailer& jailer, JailSpec jail) {
    co_await Launch(jailer, std::move(jail));
    co_await qmp_->Execute("qmp_capabilities");
  }

  Task<> LoadDevices() {
    co_await qmp_->Execute("migrate-set-capabilities",
                           R"({"capabilities":[{"capability":"events","state":true}]})");
    co_await qmp_->Execute("migrate-incoming", Format(R"({{"uri":"fd:{}"}})", +kLoadFd));
    co_await WithDeadline(30s, "loading a VM's devices", qmp_->AwaitMigration());
  }

  Task<Channels> Resume() override {
    co_await qmp_->Execute("cont");
    co_return Channels::kKept;
  }

  Task<> Pause() override { return qmp_->Execute("stop"); }

  Task<std::string> SaveDevices() override {
    // Despite its name this needs no Xen. It is the one way to save a VM without its memory.
    const std::string file = Format("/proc/self/fd/{}", +kSaveFd);
    co_await qmp_->Execute("xen-save-devices-state",
                           Format(R"({{"filename":"{}","live":false}})", file));
    Checked(lseek(saved_.get(), 0, SEEK_SET), "seek");
    co_return ReadAll(saved_.get(), 16_MiB);
  }

  GuestMemory Memory() override { return MappedMemory(qemu_->pid(), memory_inode_, memory_bytes_); }
  // The host's page tables tell what was ever written, so nothing is forgotten.
  void ForgetChanges() override {}
  Task<> MarkChanged(std::vector<Extent>) override { co_return; }

  void Kill() override { qemu_->Kill(); }

  Fd Connect(Channel channel) override {
    if (channel == Channel::kControl && first_control_) return std::move(first_control_);
    return ConnectUnix(SocketPath(folder_, channel));
  }

  Task<ExitStatus> Wait() override { return qemu_->Wait(); }

  std::string LastWords() override { return console_ ? console_->LastWords() : ""; }

 private:
  Task<> Launch(Jailer& jailer, JailSpec jail) {
    auto [monitor, qemu_monitor] = SocketPair();
    const Fd control = ListenUnix(SocketPath(folder_, Channel::kControl));
    const Fd egress = ListenUnix(SocketPath(folder_, Channel::kEgress));
    Pipe console;
    jail.fds.insert({{1, console.writer.get()},
                     {2, console.writer.get()},
                     {kMonitorFd, qemu_monitor.get()},
                     {kControlFd, control.get()},
                     {kEgressFd, egress.get()},
                     {kSaveFd, saved_.get()}});
    // Connected from the start, as it was in the snapshot, so the guest never sees it drop.
    first_control_ = ConnectUnix(SocketPath(folder_, Channel::kControl));
    qemu_ = co_await jailer.Start(std::move(jail));
    qmp_.emplace(std::move(monitor));
    console_.emplace(std::move(console.reader));
  }

  Path folder_;
  uint64_t memory_bytes_;
  ino_t memory_inode_;
  Fd saved_ = NewMemoryFile();
  Fd first_control_;
  std::unique_ptr<Jailer::Prisoner> qemu_;
  std::optional<Qmp> qmp_;
  std::optional<Console> console_;
};

class Qemu final : public Vmm {
 public:
  Qemu(QemuProgram program, Accelerator accelerator, DiskRates rates, Jailer& jailer)
      : program_(std::move(program)),
        kvm_(accelerator == Accelerator::kKvm),
        rates_(rates),
        jailer_(jailer) {}

  std::string name() const override { return "qemu"; }
  std::string accelerator() const override { return kvm_ ? "kvm" : "tcg"; }
  std::string fingerprint() const override {
    // A patch release keeps the format of its devices' state.
    const auto [major, rest] = Cut(program_.version, '.');
    return Format("qemu {}.{}; {} on {}; layout {}", major, Cut(rest, '.').first, accelerator(),
                  HostCpu("model name"), kDeviceLayout);
  }

  Task<std::vector<std::string>> Gaps() override { co_return jailer_.gaps(); }

  Task<SharedFd> HoldMemory(Path file) override {
    return Offload([file] { return Share(SealedCopy(file)); });
  }
  bool patches_memory() const override { return true; }

  Task<std::unique_ptr<Vm>> Boot(const VmSpec& spec, const BootFiles& files) override {
    std::string kernel_arguments = Format("{} reboot=t", kKernelArguments);
    if (!kvm_)
      kernel_arguments += Format(" tsc=reliable tsc_early_khz={}", co_await MeasureTscKhz());
    JailSpec jail = Machine(spec, /*shared_memory=*/true);
    jail.writable_fds = {spec.memory_fd};
    jail.mounts.push_back({files.kernel, "/vm/kernel"});
    jail.mounts.push_back({files.initramfs, "/vm/initramfs"});
    jail.argv.insert(jail.argv.end(), {"-kernel", "/vm/kernel", "-initrd", "/vm/initramfs",
                                       "-append", kernel_arguments});
    auto vm = std::make_unique<QemuVm>(spec);
    co_await Explained(*vm, vm->Start(jailer_, std::move(jail)));
    co_return vm;
  }

  Task<std::unique_ptr<Vm>> Restore(const VmSpec& spec, std::string_view devices,
                                    const MemoryPatch& patch) override {
    const Fd state = NewMemoryFile(devices);
    JailSpec jail = Machine(spec, /*shared_memory=*/false);
    jail.fds[kLoadFd] = state.get();
    jail.argv.insert(jail.argv.end(), {"-incoming", "defer"});
    auto vm = std::make_unique<QemuVm>(spec);
    co_await Explained(*vm, vm->Start(jailer_, std::move(jail)));
    // First, because devices read their queues from memory as they are loaded.
    if (patch) co_await patch(vm->Memory());
    co_await Explained(*vm, vm->LoadDevices());
    co_return vm;
  }

 private:
  JailSpec Machine(const VmSpec& spec, bool shared_memory) const {
    JailSpec jail{.argv = {program_.path, "-S", "-nodefaults", "-no-user-config", "-no-reboot"},
                  .mounts = {{program_.firmware, "/firmware"},
                             {spec.root, "/vm/root"},
                             {spec.disk, "/vm/disk", /*writable=*/true}},
                  .kvm = kvm_,
                  .fds = {{kMemoryFd, spec.memory_fd}},
                  .limits = {spec.memory_mib * 1_MiB + kQemuOverhead, spec.vcpus}};
    const auto add = [&](const char* option, std::string value) {
      jail.argv.insert(jail.argv.end(), {option, std::move(value)});
    };
    add("-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
    add("-L", "/firmware");
    add("-display", "none");
    // The last option and the global let QEMU load a state that holds devices alone.
    add("-machine", "microvm,rtc=on,memory-backend=ram,dump-guest-core=off,suppress-vmdesc=on");
    add("-global", "migration.send-configuration=off");
    // Current wheels need x86-64-v2, and newer models than this emulate more slowly.
    add("-cpu", kvm_ ? "host" : "Nehalem-v1");
    add("-accel", kvm_ ? "kvm" : "tcg,tb-size=64");
    add("-smp", std::to_string(spec.vcpus));
    add("-m", std::to_string(spec.memory_mib));
    add("-object", Format("memory-backend-file,id=ram,size={}M,mem-path=/proc/self/fd/{},share={}",
                          spec.memory_mib, +kMemoryFd, shared_memory ? "on" : "off"));
    add("-serial", "stdio");
    add("-chardev", Format("socket,id=monitor,fd={}", +kMonitorFd));
    add("-mon", "monitor,mode=control");
    add("-drive", "id=root,file=/vm/root,format=raw,if=none,readonly=on,file.locking=off");
    add("-device", "virtio-blk-device,drive=root");
    add("-drive", Format("id=disk,file=/vm/disk,format=raw,if=none,cache=unsafe,werror=report,"
                         "throttling.bps-total={},throttling.iops-total={}",
                         rates_.bytes_per_second, rates_.operations_per_second));
    add("-device", "virtio-blk-device,drive=disk");
    for (size_t i = 0; i < spec.layers.size(); ++i) {
      jail.mounts.push_back({spec.layers[i], Format("/vm/layer{}", i)});
      add("-drive", Format("id=layer{0},file=/vm/layer{0},format=raw,if=none,readonly=on,"
                           "file.locking=off",
                           i));
      add("-device", Format("virtio-blk-device,drive=layer{}", i));
    }
    add("-device", "virtio-serial-device,max_ports=3");
    for (const auto& [port, fd] : {std::pair{"control", +kControlFd}, {"egress", +kEgressFd}}) {
      add("-chardev", Format("socket,id={},fd={},server=on,wait=off", port, fd));
      add("-device", Format("virtserialport,chardev={0},name={0}", port));
    }
    return jail;
  }

  QemuProgram program_;
  bool kvm_;
  DiskRates rates_;
  Jailer& jailer_;
};

}  // namespace

Task<QemuProgram> QemuProgram::Find() {
  const std::optional<Path> found = FindProgram("qemu-system-x86_64");
  if (!found) Fail(Code::kNotFound, "QEMU is not installed; install the package qemu-system-x86");
  const Path path = std::filesystem::canonical(*found);
  const ProcessOutput output = co_await Capture({.argv = {path, "--version"}});
  constexpr std::string_view kPrefix = "QEMU emulator version ";
  if (!output.out.starts_with(kPrefix)) {
    Fail(Code::kInternal, "{} does not run: {}", path.native(), Trim(output.err));
  }
  co_return QemuProgram{path, path.parent_path().parent_path() / "share/qemu",
                        std::string(Cut(output.out, '\n').first.substr(kPrefix.size()))};
}

std::unique_ptr<Vmm> NewQemu(QemuProgram program, Accelerator accelerator, DiskRates rates,
                             Jailer& jailer) {
  return std::make_unique<Qemu>(std::move(program), accelerator, rates, jailer);
}

}  // namespace bulkhead
