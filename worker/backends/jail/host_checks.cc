#include "worker/backends/jail/host_checks.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

// Empty if this kernel has no such setting, or does not show it to us.
std::string KernelSetting(const Path& file) {
  return access(file.c_str(), R_OK) == 0 ? std::string(Trim(ReadFile(file))) : "";
}

bool SwapsToDisk(const Path& root) {
  const std::string table = KernelSetting(root / "proc/swaps");
  return std::ranges::any_of(Split(table, '\n'), [](std::string_view line) {
    return line.starts_with('/') && !line.starts_with("/dev/zram");
  });
}

std::set<std::string> UnmitigatedFlaws(const Path& root) {
  std::set<std::string> flaws;
  std::error_code none;
  for (const Path& file :
       std::filesystem::directory_iterator(root / "sys/devices/system/cpu/vulnerabilities", none)) {
    if (KernelSetting(file).find("Vulnerable") != std::string::npos) flaws.insert(file.filename());
  }
  return flaws;
}

// There KVM moves a thread between cgroups for each new VM, and waits for a lock that favours
// readers.
bool CreatesVmsSlowly(const Path& root) {
  const std::string recovery = KernelSetting(root / "sys/module/kvm/parameters/nx_huge_pages");
  return HostKernelSeries(root) == "6.1" && !recovery.empty() && recovery != "never" &&
         KernelSetting(root / "proc/mounts").find("favordynmods") == std::string::npos;
}

}  // namespace

std::vector<std::string> HostCautions(const Path& root) {
  std::vector<std::string> cautions;
  if (KernelSetting(root / "sys/devices/system/cpu/smt/active") == "1") {
    cautions.emplace_back(
        "SMT is on, so a guest can observe another that shares its core. Boot with nosmt.");
  }
  if (KernelSetting(root / "sys/kernel/mm/ksm/run") == "1") {
    cautions.emplace_back(
        "Kernel samepage merging is on, by which a process can learn what another's memory holds. "
        "Write 2 to /sys/kernel/mm/ksm/run.");
  }
  if (SwapsToDisk(root)) {
    cautions.emplace_back(
        "Swap is on, so a guest's memory may stay on a disk after its VM has gone. Turn it off, "
        "unless it is encrypted.");
  }
  if (const auto flaws = UnmitigatedFlaws(root); !flaws.empty()) {
    cautions.push_back(
        Format("The kernel reports the processor as vulnerable to {}. Update the kernel and the "
               "microcode, and leave their mitigations on.",
               Join(flaws, ", ")));
  }
  if (CreatesVmsSlowly(root)) {
    cautions.emplace_back(
        "Linux 6.1 is slow to create a VM with KVM. Run `mount -o remount,favordynmods "
        "/sys/fs/cgroup`.");
  }
  return cautions;
}

std::string WhyNoUserNamespace(const Path& root) {
  const Path settings = root / "proc/sys";
  if (KernelSetting(settings / "user/max_user_namespaces") == "0")
    return "The sysctl user.max_user_namespaces is 0; raise it, or run the worker as root";
  if (KernelSetting(settings / "kernel/unprivileged_userns_clone") == "0")
    return "The sysctl kernel.unprivileged_userns_clone is 0; set it, or run the worker as root";
  if (KernelSetting(settings / "kernel/apparmor_restrict_unprivileged_userns") == "1") {
    return Format(
        "AppArmor allows one only to a program with a profile "
        "(kernel.apparmor_restrict_unprivileged_userns is 1). ./dev and the package install one "
        "for their own binary; \"AppArmor\" in docs/operations/hosts.md shows how to for {}",
        std::filesystem::read_symlink("/proc/self/exe").native());
  }
  return "In a container, lift the default seccomp, AppArmor and /proc restrictions";
}

std::optional<Path> ReplaceableThrough(const Path& file) {
  Path step;
  for (const Path& name : file) {
    step /= name;
    struct stat status{};
    Checked(stat(step.c_str(), &status), "inspect " + Quote(step.native()));
    // In a sticky folder, others can add names but not take over those of root.
    const bool open = (status.st_mode & (S_IWGRP | S_IWOTH)) &&
                      !(S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX));
    if (status.st_uid != 0 || open) return step;
  }
  return std::nullopt;
}

std::string HostKernelSeries(const Path& root) {
  const std::string release = KernelSetting(root / "proc/sys/kernel/osrelease");
  return release.substr(0, release.find_first_not_of("0123456789", release.find('.') + 1));
}

}  // namespace bulkhead
