#include "worker/backends/qemu/qemu.h"

#include <x86intrin.h>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "worker/backends/host_cpu.h"
#include "worker/backends/microvm/memory_file.h"
#include "worker/backends/microvm/platform.h"
#include "worker/backends/qemu/qemu_imprinter.h"
#include "worker/backends/qemu/qemu_vm.h"

namespace bulkhead {

std::string_view PreloadBinary();

namespace {

// Raise this with any change to the devices, which snapshots depend on.
constexpr int kDeviceLayout = 2;

constexpr std::string_view kQemuFirmware = "qboot.rom";

// Beyond the guest's memory and the translations: mostly the disks' page cache.
constexpr uint64_t kQemuOverhead = 192_MiB;

// What sets a VM's QEMU apart from another's.
struct Variant {
  bool shares_memory = false;
  uint32_t translations_mib = 64;  // When they are full, the emulator drops them all.
  DiskRates rates;
};
constexpr Variant kForImprint{.shares_memory = true, .translations_mib = 256};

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

Task<Path> FindFirmwareFolder(Path qemu) {
  const ProcessOutput searched = co_await Capture({.argv = {qemu, "-L", "help"}});
  for (const Path folder : Split(Trim(searched.out), '\n')) {
    if (Exists(folder / kQemuFirmware)) co_return std::filesystem::canonical(folder);
  }
  Fail(Code::kNotFound, "{} finds no {}; install the package qemu-system-data", qemu.native(),
       kQemuFirmware);
}

class Qemu final : public Vmm {
 public:
  Qemu(QemuProgram program, Accelerator accelerator, DiskRates rates, Jailer& jailer)
      : program_(std::move(program)),
        kvm_(accelerator == Accelerator::kKvm),
        rates_(rates),
        jailer_(jailer) {
    WriteFile(preload_, PreloadBinary(), 0755);
    if (accelerator != Accelerator::kTcgWithImprints) return;
    imprinter_ = NewQemuImprinter(program_.path, jailer, rates, [this](const VmSpec& spec) {
      return Machine(spec, kForImprint);
    });
  }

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
  Imprinter* imprinter() override { return imprinter_.get(); }

  Task<std::unique_ptr<Vm>> Boot(const VmSpec& spec, const BootFiles& files) override {
    std::string kernel_arguments = Format("{} reboot=t", kKernelArguments);
    // An emulator translates code by its address, and so anew for each process with a random
    // layout.
    if (!kvm_) {
      kernel_arguments +=
          Format(" norandmaps tsc=reliable tsc_early_khz={}", co_await MeasureTscKhz());
    }
    JailSpec jail = Machine(spec, {.shares_memory = true, .rates = rates_});
    jail.mounts.push_back({files.kernel, "/vm/kernel"});
    jail.mounts.push_back({files.initramfs, "/vm/initramfs"});
    jail.argv.insert(jail.argv.end(), {"-kernel", "/vm/kernel", "-initrd", "/vm/initramfs",
                                       "-append", kernel_arguments});
    auto vm = std::make_unique<QemuVm>(spec);
    co_await Explained(*vm, vm->Start(jailer_, std::move(jail)));
    co_return vm;
  }

  Task<std::unique_ptr<Vm>> Restore(const VmSpec& spec, std::string_view devices) override {
    auto vm = std::make_unique<QemuVm>(spec);
    co_await Explained(*vm, vm->StartEmpty(jailer_, Machine(spec, {.rates = rates_})));
    co_await Explained(*vm, vm->LoadDevices(devices));
    co_return vm;
  }

 private:
  JailSpec Machine(const VmSpec& spec, const Variant& variant) const {
    const auto& [shared_memory, translations_mib, rates] = variant;
    JailSpec jail{
        .argv = {program_.path, "-S", "-nodefaults", "-no-user-config", "-no-reboot"},
        .environment = {{"LD_PRELOAD", "/vm/preload"}},
        .mounts = {{program_.firmware, "/firmware"},
                   {preload_, "/vm/preload"},
                   {spec.root, "/vm/root"}},
        .kvm = kvm_,
        .fds = {{kMemoryFd, spec.memory_fd}},
        .limits = {(spec.memory_mib + translations_mib) * 1_MiB + kQemuOverhead, spec.vcpus}};
    if (shared_memory) jail.writable_fds = {spec.memory_fd};
    if (spec.served_memory) {
      jail.served = {{"memory", spec.served_memory}, {"disk", spec.served_disk}};
      jail.fds[kServedPartsFd] = spec.served_parts->get();
    } else {
      jail.served.emplace();
      jail.mounts.push_back({spec.disk, "/vm/disk", /*writable=*/true});
    }
    const auto add = [&](const char* option, std::string value) {
      jail.argv.insert(jail.argv.end(), {option, std::move(value)});
    };
    add("-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
    add("-L", "/firmware");
    // Distributions differ in which one is the default, and in where they keep it.
    add("-bios", Format("/firmware/{}", kQemuFirmware));
    add("-display", "none");
    // Pages that the host merged would tell one guest what another holds.
    add("-machine", "mem-merge=off");
    // The last option and the global let QEMU load a state that holds devices alone.
    add("-machine", "microvm,rtc=on,memory-backend=ram,dump-guest-core=off,suppress-vmdesc=on");
    add("-global", "migration.send-configuration=off");
    // Current wheels need x86-64-v2, and newer models than this emulate more slowly.
    add("-cpu", kvm_ ? "host" : "Nehalem-v1");
    add("-accel", kvm_ ? "kvm" : Format("tcg,tb-size={}", translations_mib));
    add("-smp", std::to_string(spec.vcpus));
    add("-m", std::to_string(spec.memory_mib));
    add("-object", Format("memory-backend-file,id=ram,size={}M,mem-path=/proc/self/fd/{},share={}",
                          spec.memory_mib, +kMemoryFd, shared_memory ? "on" : "off"));
    add("-serial", "stdio");
    add("-chardev", Format("socket,id=monitor,fd={}", +kMonitorFd));
    add("-qmp", "chardev:monitor");
    add("-drive", "id=root,file=/vm/root,format=raw,if=none,readonly=on,file.locking=off");
    add("-device", "virtio-blk-device,drive=root");
    add("-drive",
        Format("id=disk,node-name=own,file={},format=raw,if=none,cache=unsafe,werror=enospc,"
               "throttling.bps-total={},throttling.iops-total={}",
               spec.served_disk ? kServedDisk : "/vm/disk", rates.bytes_per_second,
               rates.operations_per_second));
    add("-device", "virtio-blk-device,drive=disk");
    const auto add_images = [&](std::string_view kind, const std::vector<Path>& files) {
      for (size_t i = 0; i < files.size(); ++i) {
        const std::string id = Format("{}{}", kind, i);
        jail.mounts.push_back({files[i], "/vm/" + id});
        add("-drive",
            Format("id={0},file=/vm/{0},format=raw,if=none,readonly=on,file.locking=off", id));
        add("-device", "virtio-blk-device,drive=" + id);
      }
    };
    add_images("layer", spec.layers);
    add_images("volume", spec.volume_drives);
    add("-device", "virtio-serial-device,max_ports=3");
    for (const auto& [port, fd] : {std::pair{"control", +kControlFd}, {"egress", +kEgressFd}}) {
      add("-chardev", Format("socket,id={},fd={},server=on,wait=off", port, fd));
      add("-device", Format("virtserialport,chardev={0},name={0}", port));
    }
    // Last, so that the others keep the places that they have in snapshots without it.
    if (spec.balloon) add("-device", "virtio-balloon-device,free-page-reporting=on");
    return jail;
  }

  QemuProgram program_;
  bool kvm_;
  DiskRates rates_;
  Jailer& jailer_;
  const Path preload_ = jailer_.folder() / ("preload-" + RandomHex(4));
  std::unique_ptr<Imprinter> imprinter_;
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
  co_return QemuProgram{path, co_await FindFirmwareFolder(path),
                        std::string(Cut(output.out, '\n').first.substr(kPrefix.size()))};
}

std::unique_ptr<Vmm> NewQemu(QemuProgram program, Accelerator accelerator, DiskRates rates,
                             Jailer& jailer) {
  return std::make_unique<Qemu>(std::move(program), accelerator, rates, jailer);
}

}  // namespace bulkhead
