#include "worker/vmm_choice.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/crypto.h"
#include "base/log.h"
#include "base/text.h"
#include "worker/template_snapshot.h"
#include "worker/vmm/memory_file.h"
#include "worker/vmm/qemu.h"

namespace bulkhead {
namespace {

// A boot under KVM takes about a second.
constexpr Duration kTrialTime = 10s;

// Why KVM cannot be used, or nothing if it can.
Task<std::string> KvmObstacle(Vmm& kvm, const Config& config, const Image& image) {
  if (!Exists("/dev/kvm")) co_return "there is no /dev/kvm";
  if (access("/dev/kvm", R_OK | W_OK) != 0)
    co_return "this user may not open /dev/kvm; join its group";

  const std::string host = ReadFile("/proc/version") + kvm.fingerprint() + image.version();
  const Path verdict =
      Path(config.storage().cache_dir()) / ("kvm-" + Sha256Hex(host).substr(0, 16));
  if (!Exists(verdict)) {
    LogInfo("trying whether a guest boots under KVM; this is done once");
    const Fd memory = NewMemoryFile();
    SetFileSize(memory, config.worker().vm_memory_mib() * 1_MiB);
    const auto error = co_await Failure(WithDeadline(
        kTrialTime, "it",
        BootMachine(kvm, image, image.root(), config.worker(), TemporaryFolder(), memory.get())));
    WriteFileDurably(verdict, error ? error->what() : "");
  }
  const std::string failure = ReadFile(verdict);
  if (failure.empty()) co_return "";
  co_return Format("/dev/kvm opens, but a trial boot failed: {} (remove {} to try again)", failure,
                   verdict.native());
}

}  // namespace

Task<VmmChoice> ChooseVmm(const Config& config, const Image& image, Jailer& jailer) {
  co_await jailer.Check();
  const QemuProgram qemu = co_await QemuProgram::Find();
  const auto wanted = config.worker().accelerator();
  if (wanted == Config::Worker::tcg) {
    co_return VmmChoice{NewQemu(qemu, Accelerator::kTcg, jailer), "worker.accelerator says so"};
  }
  auto kvm = NewQemu(qemu, Accelerator::kKvm, jailer);
  const std::string obstacle = co_await KvmObstacle(*kvm, config, image);
  if (obstacle.empty()) co_return VmmChoice{std::move(kvm), "a trial guest booted on it"};
  if (wanted == Config::Worker::kvm) {
    Fail(Code::kInvalidArgument, "worker.accelerator is kvm, but {}", obstacle);
  }
  co_return VmmChoice{NewQemu(qemu, Accelerator::kTcg, jailer), obstacle};
}

}  // namespace bulkhead
