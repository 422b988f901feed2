#include "worker/backends/gvisor/oci_spec.h"

#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/text/format.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

// All of root's. They count only to the Sentry, which has none on the host.
constexpr std::string_view kGuestCapabilities =
    "AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE CHOWN DAC_OVERRIDE "
    "DAC_READ_SEARCH FOWNER FSETID IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MAC_ADMIN "
    "MAC_OVERRIDE MKNOD NET_ADMIN NET_BIND_SERVICE NET_BROADCAST NET_RAW PERFMON SETFCAP SETGID "
    "SETPCAP SETUID SYSLOG SYS_ADMIN SYS_BOOT SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE "
    "SYS_RAWIO SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG WAKE_ALARM";

}  // namespace

std::vector<Path> SentrySpec::Images() const {
  std::vector<Path> images = {agent_image};
  images.insert(images.end(), layers.begin(), layers.end());
  images.insert(images.end(), volume_drives.begin(), volume_drives.end());
  if (!seed.empty()) images.push_back(seed);
  return images;
}

std::string OciSpecOf(const SentrySpec& spec) {
  nlohmann::json mounts = nlohmann::json::array();
  const auto mount = [&](const std::string& target, const char* type, const std::string& option) {
    mounts.push_back(
        {{"destination", target}, {"source", target}, {"type", type}, {"options", {option}}});
  };
  for (size_t i = 0; i < spec.layers.size(); ++i) mount(Format("/image{}", i), "erofs", "ro");
  for (size_t i = 0; i < spec.volume_drives.size(); ++i)
    mount(Format("/volume{}", i), "erofs", "ro");
  if (!spec.seed.empty()) mount("/seed", "erofs", "ro");
  mount("/disk", "bind", Format("size={}", spec.size.disk_mib * 1_MiB));

  nlohmann::json all = nlohmann::json::array();
  for (const std::string_view name : Split(kGuestCapabilities, ' '))
    all.push_back(Format("CAP_{}", name));
  const nlohmann::json process = {
      {"args", {"/init"}},
      {"env", {Format("GVISOR_VCPUS={}", spec.size.vcpus)}},
      {"cwd", "/"},
      {"capabilities", {{"bounding", all}, {"effective", all}, {"permitted", all}}}};
  return nlohmann::json{{"ociVersion", "1.0.0"},
                        {"hostname", "sandbox"},
                        {"root", {{"path", "/"}}},
                        {"process", process},
                        {"mounts", mounts}}
      .dump();
}

std::string MountKindsOf(const SentrySpec& spec) {
  std::vector<std::string> kinds(spec.Images().size(), "erofs:none");
  kinds.front() = "erofs:memory";
  kinds.emplace_back("none:anon");
  return Join(kinds, ",");
}

}  // namespace bulkhead
