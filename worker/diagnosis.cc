#include "worker/diagnosis.h"

#include "base/async/combinators.h"
#include "warmpool/sizing.h"
#include "worker/backends/choice.h"
#include "worker/backends/firecracker/firecracker_program.h"
#include "worker/backends/jail/host_checks.h"

namespace bulkhead {
namespace {

void DescribeJail(const VmmChoice& choice, std::vector<Finding>& findings) {
  findings.push_back(
      {Finding::kGood, "jail",
       Format("A VMM has {}no network and no capabilities, and of Bulkhead's files it sees only "
              "its own VM's.",
              choice.jailer->gives_own_users() ? "a user id of its own, " : "")});
  for (const std::string& gap : choice.gaps) findings.push_back({Finding::kCaution, "jail", gap});
}

// Without an image, which a trial boot needs.
Task<> CheckPrograms(const Config& config, std::vector<Finding>& findings) {
  const auto jailer = co_await Jailer::Open(config.jail(), std::filesystem::temp_directory_path());
  for (const std::string& gap : jailer->gaps())
    findings.push_back({Finding::kCaution, "jail", gap});
  if (const auto error = co_await Failure(FirecrackerProgram::Find(config.firecracker()))) {
    const bool wanted = config.worker().vmm() == Config::Worker::Vmm::firecracker;
    findings.push_back(
        {wanted ? Finding::kBroken : Finding::kCaution, "firecracker", error->what()});
  }
}

void DescribeMicroVms(const VmmChoice& choice, std::vector<Finding>& findings) {
  findings.push_back({Finding::kGood, "vmm", choice.vmm->fingerprint()});
  if (!choice.jailer->serves_files()) {
    findings.push_back(
        {Finding::kCaution, "fuse",
         Format("A fork, a rollback and a resume load all of their snapshot first, because {}.",
                choice.jailer->why_no_served_files())});
  }
  if (!choice.why_not_firecracker.empty()) {
    findings.push_back({Finding::kCaution, "firecracker",
                        Format("Not used, though it exposes far less to a guest than QEMU: {}.",
                               choice.why_not_firecracker)});
  }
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
    findings.push_back({Finding::kCaution, "gvisor",
                        choice.runsc ? "It works here, and is several times as fast as the "
                                       "emulator. Use it with --vmm gvisor."
                                     : Format("With --vmm gvisor, code would run several times as "
                                              "fast as under the emulator, but {}.",
                                              choice.why_not_gvisor)});
  }
}

void DescribeGvisor(const VmmChoice& choice, std::vector<Finding>& findings) {
  findings.push_back(
      {Finding::kGood, "vmm",
       Format("{}, from {}", choice.runsc->fingerprint(), choice.runsc->program.native())});
  findings.push_back(
      {Finding::kGood, "accelerator",
       "gVisor, on which a trial guest booted and was restored. Code computes at native speed, and "
       "system calls are slower. A kernel of its own, which runs as a process, isolates it."});
  std::string microvms = Format("There are none, because {}.", choice.why);
  if (choice.vmm) {
    microvms = Format(
        R"(A spec with "requireMicrovm", and a template that Bulkhead 0.1 built, run on {} with {}.)",
        choice.vmm->name(),
        choice.vmm->accelerator() == "kvm"
            ? "KVM"
            : "its emulator, which is no security boundary; worker.require_kvm refuses that");
  }
  const bool has_kvm = choice.vmm && choice.vmm->accelerator() == "kvm";
  findings.push_back(
      {has_kvm ? Finding::kGood : Finding::kCaution, "microvm", std::move(microvms)});
}

Task<> CheckVmm(const Config& config, std::vector<Finding>& findings) {
  const std::optional<Image> image = FindBaseImage(config.storage().cache_dir());
  if (!image) {
    findings.push_back(
        {Finding::kCaution, "template",
         "The base image is not built yet, so KVM cannot be tried. Run `bulkhead prepare`."});
    co_return co_await CheckPrograms(config, findings);
  }
  findings.push_back({Finding::kGood, "template", Format("base, in {}", image->folder.native())});
  // How the data folder is mounted bears on the jail.
  const Path data = config.storage().data_dir();
  const VmmChoice choice =
      co_await ChooseVmm(config, *image, access(data.c_str(), W_OK) == 0 ? data : Path());
  if (choice.gvisor_first) {
    DescribeGvisor(choice, findings);
  } else {
    DescribeMicroVms(choice, findings);
  }
  DescribeJail(choice, findings);
}

void CheckHost(std::vector<Finding>& findings) {
  const std::vector<std::string> cautions = HostCautions();
  for (const std::string& caution : cautions)
    findings.push_back({Finding::kCaution, "host", caution});
  if (cautions.empty()) {
    findings.push_back({Finding::kGood, "host",
                        "No SMT, samepage merging or swap to disk, and the kernel reports no "
                        "unmitigated flaw of the processor."});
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
  if (const auto error = co_await Failure(CheckVmm(config, findings)))
    findings.push_back({Finding::kBroken, "vmm", error->what()});
  CheckHost(findings);
  findings.push_back(CheckCapacity(config));
  co_return findings;
}

}  // namespace bulkhead
