#include "worker/diagnosis.h"

#include "base/async/combinators.h"
#include "warmpool/sizing.h"
#include "worker/vmm_choice.h"

namespace bulkhead {
namespace {

Task<> CheckJail(std::vector<Finding>& findings) {
  co_await Jailer().Check();
  findings.push_back({Finding::kGood, "jail",
                      "Bubblewrap and seccomp. A VMM has no network and no capabilities, and sees "
                      "only the system's libraries and its own VM's files."});
  if (geteuid() == 0) {
    findings.push_back({Finding::kCaution, "user",
                        "Bulkhead runs as root, so a jailed VMM has root's user id on the host. An "
                        "ordinary user is safer, and is enough once the image is built."});
  }
}

Task<> CheckVmm(const Config& config, std::vector<Finding>& findings) {
  const std::optional<Image> image = FindBaseImage(config.storage().cache_dir());
  if (!image) {
    findings.push_back(
        {Finding::kCaution, "template",
         "The base image is not built yet, so KVM cannot be tried. Run `bulkhead prepare`."});
    co_return;
  }
  findings.push_back({Finding::kGood, "template", Format("base, in {}", image->folder.native())});
  Jailer jailer;
  const VmmChoice choice = co_await ChooseVmm(config, *image, jailer);
  findings.push_back({Finding::kGood, "vmm", choice.vmm->fingerprint()});
  if (choice.vmm->accelerator() == "kvm") {
    findings.push_back({Finding::kGood, "accelerator",
                        Format("KVM, because {}. Code runs at near native speed, and the hardware "
                               "isolates it.",
                               choice.why)});
  } else {
    findings.push_back(
        {Finding::kCaution, "accelerator",
         Format("TCG, QEMU's emulator, because {}. Speed: code computes 8 to 20 times "
                "slower than on the host. Isolation: QEMU does not treat its emulator "
                "as a security boundary, so the jail is what holds a hostile guest. Use "
                "a host with KVM in production.",
                choice.why)});
  }
}

Finding CheckCapacity(const Config& config) {
  const Config::Worker worker = WithHostShare(config.worker(), ThisHost());
  const uint32_t jobs = JobLimit(worker);
  return {jobs > 0 ? Finding::kGood : Finding::kBroken, "capacity",
          Format("{} jobs at once, of {} MiB each, within {} MiB.", jobs, worker.vm_memory_mib(),
                 worker.memory_mib())};
}

}  // namespace

Task<std::vector<Finding>> DiagnoseWorker(Config config) {
  std::vector<Finding> findings;
  if (const auto error = co_await Failure(CheckJail(findings))) {
    findings.push_back({Finding::kBroken, "jail", error->what()});
  } else if (const auto vmm_error = co_await Failure(CheckVmm(config, findings))) {
    findings.push_back({Finding::kBroken, "vmm", vmm_error->what()});
  }
  findings.push_back(CheckCapacity(config));
  co_return findings;
}

}  // namespace bulkhead
