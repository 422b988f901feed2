#include "worker/backends/choice.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/log.h"
#include "base/text/text.h"
#include "worker/backends/firecracker/firecracker.h"
#include "worker/backends/host_cpu.h"
#include "worker/backends/microvm/memory_file.h"
#include "worker/backends/microvm/template_snapshot.h"
#include "worker/backends/qemu/qemu.h"

namespace bulkhead {
namespace {

using WantedVmm = Config::Worker::Vmm;

void RefuseContradictions(const Config::Worker& worker) {
  if (worker.vmm() == WantedVmm::gvisor && worker.require_microvm())
    Fail(Code::kInvalidArgument, "worker.vmm is gvisor, but worker.require_microvm is set");
  if (worker.accelerator() != Config::Worker::tcg) return;
  if (worker.require_kvm())
    Fail(Code::kInvalidArgument, "worker.accelerator is tcg, but worker.require_kvm is set");
  if (worker.vmm() == WantedVmm::firecracker)
    Fail(Code::kInvalidArgument, "worker.accelerator is tcg, but Firecracker runs only with KVM");
}

class Chooser {
 public:
  Chooser(const Config& config, const Image& image, Jailer& jailer)
      : config_(config), image_(image), jailer_(jailer) {}

  // Throws why not.
  Task<std::unique_ptr<Vmm>> Firecracker() const {
    if (config_.worker().vmm() == WantedVmm::qemu) Fail(Code::kConflict, "worker.vmm is qemu");
    if (config_.worker().accelerator() == Config::Worker::tcg)
      Fail(Code::kConflict, "worker.accelerator is tcg");
    FirecrackerProgram program = co_await FirecrackerProgram::Find(config_.firecracker());
    auto vmm =
        NewFirecracker(std::move(program), CpuTemplate::Load(config_.firecracker().cpu_template()),
                       rates(), jailer_);
    co_await RequireKvm(*vmm);
    co_return vmm;
  }

  Task<std::unique_ptr<Vmm>> Qemu(Accelerator accelerator) const {
    co_return NewQemu(co_await QemuProgram::Find(), accelerator, rates(), jailer_);
  }

  Task<> RequireKvm(Vmm& vmm) const {
    if (!Exists("/dev/kvm")) Fail(Code::kUnavailable, "there is no /dev/kvm");
    if (access("/dev/kvm", R_OK | W_OK) != 0)
      Fail(Code::kUnavailable, "this user may not open /dev/kvm; join its group");

    const std::string host = ReadFile("/proc/version") + vmm.fingerprint() + image_.version();
    const Path verdict =
        Path(config_.storage().cache_dir()) / ("kvm-" + Sha256Hex(host).substr(0, 16));
    if (!Exists(verdict)) {
      LogInfo("trying whether a guest boots under KVM; this is done once", {{"vmm", vmm.name()}});
      const Stopwatch trial;
      const auto error = co_await Failure(TryBoot(vmm));
      // A quick failure may be one of the config or the jail, and costs little to meet again.
      if (error && trial.Elapsed() < kQuickTrial)
        Fail(Code::kUnavailable, "/dev/kvm opens, but a trial boot failed: {}", error->what());
      WriteFileDurably(verdict, error ? error->what() : "");
    }
    if (const std::string failure = ReadFile(verdict); !failure.empty()) {
      Fail(Code::kUnavailable,
           "/dev/kvm opens, but a trial boot failed: {} (remove {} to try again)", failure,
           verdict.native());
    }
  }

 private:
  static constexpr Duration kQuickTrial = 5s;

  DiskRates rates() const {
    return {config_.worker().disk_mib_per_second() * 1_MiB,
            config_.worker().disk_operations_per_second()};
  }

  Task<> TryBoot(Vmm& vmm) const {
    // A boot takes about a second, but a busy host that has the hardware must not be written off.
    const Duration patience = HostCpuVirtualizes() ? 150s : 10s;
    const Fd memory = NewMemoryFile();
    SetFileSize(memory, config_.worker().vm_memory_mib() * 1_MiB);
    co_await WithDeadline(patience, "it",
                          BootMachine(vmm, image_, BaseBlueprint(image_, config_.worker()),
                                      TemporaryFolder(jailer_.folder()), memory.get()));
  }

  const Config& config_;
  const Image& image_;
  Jailer& jailer_;
};

Task<> ChooseMicroVms(const Config& config, const Image& image, VmmChoice& choice) {
  const Config::Worker& worker = config.worker();
  choice.why = "a trial guest booted on it";
  const Chooser chooser(config, image, *choice.jailer);

  std::optional<std::unique_ptr<Vmm>> vmm;
  const auto no_firecracker = co_await Failure(StoreResult(chooser.Firecracker(), vmm));
  if (!no_firecracker) {
    choice.vmm = std::move(*vmm);
    if (worker.vmm() != WantedVmm::firecracker &&
        !co_await Failure(StoreResult(chooser.Qemu(Accelerator::kKvm), vmm))) {
      choice.fallback = std::move(*vmm);
    }
    co_return;
  }
  choice.why_not_firecracker = no_firecracker->what();
  if (worker.vmm() == WantedVmm::firecracker)
    Fail(Code::kInvalidArgument, "worker.vmm is firecracker, but {}", choice.why_not_firecracker);
  // Whoever sets one of its keys expects Firecracker, and has to hear of a mistake in it.
  if (no_firecracker->code() == Code::kInvalidArgument && config.firecracker().ByteSizeLong() > 0)
    throw Error(*no_firecracker);

  if (worker.accelerator() == Config::Worker::tcg) {
    choice.why = "worker.accelerator says so";
  } else {
    std::unique_ptr<Vmm> qemu = co_await chooser.Qemu(Accelerator::kKvm);
    const auto no_kvm = co_await Failure(chooser.RequireKvm(*qemu));
    if (!no_kvm) {
      choice.vmm = std::move(qemu);
      co_return;
    }
    choice.why = no_kvm->what();
    if (worker.accelerator() == Config::Worker::kvm)
      Fail(Code::kInvalidArgument, "worker.accelerator is kvm, but {}", choice.why);
    if (worker.require_kvm())
      Fail(Code::kInvalidArgument, "worker.require_kvm is set, but {}", choice.why);
  }
  choice.vmm =
      co_await chooser.Qemu(worker.imprints() ? Accelerator::kTcgWithImprints : Accelerator::kTcg);
}

// The runsc that Bulkhead brings makes new machines only if it is asked for by name, since a host
// that has never heard of gVisor is to go on as it did.
Task<> ChooseGvisor(const Config& config, const Image& image, VmmChoice& choice) {
  const Config::Worker& worker = config.worker();
  if (worker.require_microvm()) Fail(Code::kConflict, "worker.require_microvm is set");
  const bool by_name = worker.vmm() == WantedVmm::gvisor;
  const bool by_trial = worker.vmm() == WantedVmm::auto_ &&
                        worker.accelerator() == Config::Worker::auto_ && !worker.require_kvm() &&
                        (!choice.vmm || choice.vmm->accelerator() != "kvm");
  std::vector<RunscProgram> candidates = RunscProgram::Candidates(config.gvisor());
  if (!by_name) std::ranges::reverse(candidates);
  std::optional<Error> failure;
  for (const RunscProgram& program : candidates) {
    std::optional<std::shared_ptr<const Runsc>> runsc;
    const auto error = co_await Failure(StoreResult(
        Runsc::Try(program.path, choice.jailer, image, config.storage().cache_dir()), runsc));
    if (!failure) failure = error;
    if (error) continue;
    choice.runsc = *runsc;
    choice.gvisor_first = by_name || (by_trial && !program.bundled);
    if (failure && !choice.gvisor_first) choice.why_not_gvisor = failure->what();
    co_return;
  }
  throw Error(*failure);
}

}  // namespace

Task<VmmChoice> ChooseVmm(const Config& config, const Image& image, Path folder) {
  RefuseContradictions(config.worker());
  MakeFolder(config.storage().cache_dir());  // For the trials' verdicts.
  VmmChoice choice;
  choice.jailer = co_await Jailer::Open(
      config.jail(), folder.empty() ? Path(config.storage().cache_dir()) : folder);
  const auto no_microvm = co_await Failure(ChooseMicroVms(config, image, choice));
  if (no_microvm) choice.why = no_microvm->what();
  const auto no_gvisor = co_await Failure(ChooseGvisor(config, image, choice));
  if (no_gvisor) choice.why_not_gvisor = no_gvisor->what();

  const bool by_name = config.worker().vmm() == WantedVmm::gvisor;
  if (no_gvisor && by_name)
    Fail(Code::kInvalidArgument, "worker.vmm is gvisor, but {}", choice.why_not_gvisor);
  // Whoever sets a key has to hear of a mistake in it.
  if (no_gvisor && no_gvisor->code() == Code::kInvalidArgument) throw Error(*no_gvisor);
  if (no_microvm && !by_name &&
      (!choice.gvisor_first || no_microvm->code() == Code::kInvalidArgument))
    throw Error(*no_microvm);

  choice.gaps = choice.gvisor_first ? choice.jailer->gaps() : co_await choice.vmm->Gaps();
  if (choice.gvisor_first &&
      config.worker().disk_mib_per_second() + config.worker().disk_operations_per_second() > 0) {
    choice.gaps.emplace_back(
        "On gVisor nothing limits how fast a guest uses its disk. Set io.max on the worker's "
        "cgroup instead.");
  }
  co_return choice;
}

void LogChoice(const VmmChoice& choice) {
  if (choice.vmm && !choice.jailer->serves_files()) {
    LogWarning(
        "microVMs load the whole of a snapshot before they start, which is slow for large ones",
        {{"why", choice.jailer->why_no_served_files()}});
  }
  if (choice.gvisor_first) {
    LogInfo("chose a VMM", {{"vmm", kGvisor}, {"runsc", choice.runsc->program.native()}});
  } else {
    LogInfo("chose a VMM", {{"vmm", choice.vmm->name()},
                            {"accelerator", choice.vmm->accelerator()},
                            {"why", choice.why}});
  }
  if (!choice.why_not_firecracker.empty())
    LogInfo("passed over Firecracker", {{"why", choice.why_not_firecracker}});
  if (!choice.why_not_gvisor.empty())
    LogInfo("passed over gVisor", {{"why", choice.why_not_gvisor}});
  for (const std::string& gap : choice.gaps)
    LogWarning("the jail lacks a layer", {{"detail", gap}});
}

}  // namespace bulkhead
