#include "worker/backends/qemu/qemu_imprinter.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/async/combinators.h"
#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/crypto.h"
#include "base/text/text.h"
#include "worker/backends/host_cpu.h"
#include "worker/backends/microvm/mapped_memory.h"
#include "worker/backends/microvm/memory_file.h"
#include "worker/backends/qemu/imprint/layout.h"
#include "worker/backends/qemu/qemu_vm.h"

namespace bulkhead {

std::string_view RecorderBinary();
std::string_view ReviverBinary();

namespace {

// It changes when the file is replaced, and is 0 if there is none.
int64_t WrittenAt(const Path& file) {
  std::error_code missing;
  const auto time = std::filesystem::last_write_time(file, missing);
  return missing ? 0 : time.time_since_epoch().count();
}

class QemuImprinter final : public Imprinter {
 public:
  QemuImprinter(const Path& qemu, Jailer& jailer, DiskRates rates,
                std::function<JailSpec(const VmSpec&)> machine)
      : qemu_(qemu), jailer_(jailer), rates_(rates), machine_(std::move(machine)) {
    WriteFile(recorder_, RecorderBinary(), 0755);
    WriteFile(reviver_, ReviverBinary(), 0755);
  }

  // An imprint holds QEMU, its options and its libraries whole, so their updates must outdate it.
  // It also holds code that was chosen or written for this processor, and calls into this kernel's
  // vDSO.
  std::string needs() const override {
    return Format("imprint {} {} {}; {}; {}; {}", Sha256Hex(RecorderBinary()), WrittenAt(qemu_),
                  WrittenAt("/etc/ld.so.cache"), Join(machine_({}).argv, " "), HostCpu("flags"),
                  ReadFile("/proc/version"));
  }

  Task<Recording> Record(const VmSpec& spec, std::string_view devices, Path folder) override {
    const Fd process = OpenFile(folder / "imprint", O_WRONLY | O_CREAT);
    const Fd filter = NewMemoryFile();
    JailSpec jail = Jail(spec, process, filter);
    jail.mounts.push_back({recorder_, "/vm/recorder"});
    jail.environment["LD_PRELOAD"] = "/vm/recorder";
    auto vm = std::make_unique<QemuVm>(spec);
    co_await Explained(*vm, vm->StartEmpty(jailer_, std::move(jail)));
    // Now, while nothing of the guest's has had a chance to take QEMU over.
    WriteFile(folder / "filter", ReadAt(filter.get(), 0, 64_KiB));
    co_await Explained(*vm, vm->LoadDevices(devices));
    QemuVm* const recorded = vm.get();
    co_return Recording{std::move(vm), [recorded] { return Finish(*recorded); }};
  }

  // The reviver maps the one file privately, and a copy closes it before its guest runs.
  Imprint Hold(const Path& folder) override {
    return {Share(OpenFile(folder / "imprint", O_RDONLY)), Share(SealedCopy(folder / "filter"))};
  }

  Task<std::unique_ptr<Vm>> Revive(const VmSpec& spec, const Imprint& imprint) override {
    JailSpec jail = Jail(spec, *imprint.process, *imprint.filter);
    jail.stand_in = reviver_;
    if (imprint.touches) jail.fds[imprint::kTouchesFd] = imprint.touches->get();
    if (imprint.changes) jail.fds[imprint::kChangesFd] = imprint.changes->get();
    if (imprint.base) jail.fds[imprint::kBaseFd] = imprint.base->get();
    // It is charged for those that it records.
    jail.limits.memory_bytes += 2 * imprint::kLargestChanges + kMostImprintBytes;
    jail.writable_fds.clear();  // A copy maps its memory privately.
    auto vm = std::make_unique<QemuVm>(spec);
    co_await vm->Launch(jailer_, std::move(jail), /*had_egress=*/imprint.changes != nullptr);
    // Limits go by a clock that starts over with the host, so an imprint holds none.
    if (rates_.bytes_per_second > 0 || rates_.operations_per_second > 0)
      co_await Explained(*vm, vm->LimitDisk(rates_));
    co_await Explained(*vm, vm->Pause());  // It is paused, and this shows that it answers.
    co_return vm;
  }

  Task<Imprint> RecordChanges(Vm& vm, const Imprint& earlier) override {
    const pid_t process = dynamic_cast<QemuVm&>(vm).pid();
    const auto signal = [process] {
      Checked(tgkill(process, process, imprint::kRecordSignal), "signal the recorder");
    };
    co_await WithDeadline(30s, "recording an imprint",
                          dynamic_cast<QemuVm&>(vm).AwaitRecorder(signal));
    const SharedFd changes =
        co_await Offload([process] { return Share(QemuVm::Borrow(process, kRecordedFd)); });
    // That only a file in memory can be sealed shows that it is one.
    struct stat status{};
    if (fcntl(changes->get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) != 0 ||
        fstat(changes->get(), &status) != 0 ||
        std::cmp_greater(status.st_size, imprint::kLargestChanges))
      Fail(Code::kInternal, "the recorder gave up: {}", vm.LastWords());
    SharedFd& base = dynamic_cast<QemuVm&>(vm).imprint_base;
    const std::string flag = ReadAt(changes->get(), offsetof(imprint::Header, has_base), 1);
    const bool has_base = flag == "\1";
    if (!has_base) base = changes;
    co_return Imprint{earlier.process, earlier.filter, nullptr, changes, has_base ? base : nullptr};
  }

  Task<SharedFd> Touches(Vm& vm) override {
    return Offload([process = dynamic_cast<QemuVm&>(vm).pid()] {
      const PagesInUse pages = UsedFilePages(process);
      std::vector<imprint::Touch> touches;
      touches.reserve(pages.written.size() + pages.read.size());
      for (const auto& [address, size] : pages.written) touches.push_back({address, size, 1});
      for (const auto& [address, size] : pages.read) touches.push_back({address, size, 0});
      return Share(SealedFile({reinterpret_cast<const char*>(touches.data()),
                               touches.size() * sizeof(imprint::Touch)}));
    });
  }

 private:
  JailSpec Jail(const VmSpec& spec, const Fd& process, const Fd& filter) const {
    JailSpec jail = machine_(spec);
    jail.fds[imprint::kImprintFd] = process.get();
    jail.fds[imprint::kFilterFd] = filter.get();
    // Or each thread would have one more registration with the kernel to bring back.
    jail.environment["GLIBC_TUNABLES"] = "glibc.pthread.rseq=0";
    return jail;
  }

  static Task<> Finish(QemuVm& vm) {
    Checked(tgkill(vm.pid(), vm.pid(), imprint::kRecordSignal), "signal the recorder");
    const ExitStatus status = co_await WithDeadline(1min, "recording an imprint", vm.Wait());
    if (!status.ok())
      Fail(Code::kInternal, "the recorder ended with {}: {}", status.ToString(), vm.LastWords());
  }

  const Path qemu_;
  Jailer& jailer_;
  const DiskRates rates_;
  const std::function<JailSpec(const VmSpec&)> machine_;
  const Path recorder_ = jailer_.folder() / "recorder";
  const Path reviver_ = jailer_.folder() / "reviver";
};

}  // namespace

std::unique_ptr<Imprinter> NewQemuImprinter(const Path& qemu, Jailer& jailer, DiskRates rates,
                                            std::function<JailSpec(const VmSpec&)> machine) {
  return std::make_unique<QemuImprinter>(qemu, jailer, rates, std::move(machine));
}

}  // namespace bulkhead
