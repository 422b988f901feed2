#include "worker/backends/jail/jail_spec.h"

#include "base/text/format.h"

namespace bulkhead {
namespace {

constexpr const char* kChrootBase = "/jail";
constexpr const char* kJailerId = "vm";  // Each has a base of its own.

using Words = std::vector<std::string>;

void Append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

Words Namespaces(const JailSpec& spec, const JailGrant& grant) {
  Words words = {"--unshare-ipc",        "--unshare-net",
                 "--unshare-pid",        "--unshare-uts",
                 "--unshare-cgroup-try", "--die-with-parent",
                 "--hostname",           "jail",
                 "--cap-drop",           "ALL"};
  // A change of user unties a process from its parent. Under the jailer, bubblewrap therefore
  // keeps a first process of its own, whose death ends the namespace.
  if (spec.firecracker_jailer.empty()) words.emplace_back("--as-pid-1");
  if (!grant.user) {
    words.emplace_back("--unshare-user");
    return words;
  }
  // These go with the change of user.
  Words needed = {"SETUID", "SETGID", "SETPCAP"};
  if (!spec.firecracker_jailer.empty()) {
    Append(needed, {"CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "MKNOD", "SYS_ADMIN", "SYS_CHROOT"});
  }
  for (const std::string& name : needed) Append(words, {"--cap-add", "CAP_" + name});
  return words;
}

Words FileSystem(const JailSpec& spec, const JailGrant& grant) {
  Words words = {"--proc", "/proc",     "--symlink", "usr/lib",
                 "/lib",   "--symlink", "usr/lib64", "/lib64"};
  // Left to itself, bubblewrap would let only root into the folders that lead to a file.
  const auto mount = [&](const char* how, const Path& host, const Path& inside) {
    Append(words, {"--dir", inside.parent_path(), how, host, inside});
  };
  mount("--dev-bind", "/dev/null", "/dev/null");
  for (const char* libraries : {"/usr/lib", "/usr/lib64", "/usr/local/lib"})
    mount("--ro-bind-try", libraries, libraries);
  mount("--ro-bind", spec.stand_in.empty() ? Path(spec.argv.at(0)) : spec.stand_in,
        spec.argv.at(0));
  for (const Path& program : {grant.setpriv, spec.firecracker_jailer}) {
    if (!program.empty()) mount("--ro-bind", program, program);
  }

  const Path root = "/" / InnerRoot(spec);
  if (!spec.firecracker_jailer.empty()) {
    mount("--dev-bind", grant.root, root);
  } else if (spec.kvm) {
    mount("--dev-bind", grant.kvm_device, "/dev/kvm");
  }
  for (const JailSpec::Mount& each : spec.mounts)
    mount(each.writable ? "--bind" : "--ro-bind", each.host, root / each.inside.relative_path());
  if (spec.scratch) {
    Append(words, {"--perms", "0777", "--size", std::to_string(spec.scratch->bytes), "--tmpfs",
                   root / spec.scratch->inside.relative_path()});
  }
  Append(words, {"--remount-ro", "/", "--chdir", "/"});
  return words;
}

Words Program(const JailSpec& spec, const JailGrant& grant) {
  if (!grant.user) return spec.argv;
  const std::string id = std::to_string(*grant.user);
  Words words = {grant.setpriv, "--inh-caps=-all"};
  if (spec.firecracker_jailer.empty()) {
    Append(words, {"--bounding-set=-all", "--reuid", id, "--regid", id, "--pdeathsig=KILL",
                   grant.kvm_group ? Format("--groups={}", *grant.kvm_group) : "--clear-groups",
                   "--", spec.argv.at(0)});
  } else {
    Append(words, {"--", spec.firecracker_jailer, "--id", kJailerId, "--uid", id, "--gid", id,
                   "--chroot-base-dir", kChrootBase, "--exec-file", spec.argv.at(0), "--"});
  }
  words.insert(words.end(), spec.argv.begin() + 1, spec.argv.end());
  return words;
}

}  // namespace

std::vector<std::string> BubblewrapArguments(const JailSpec& spec, const JailGrant& grant) {
  Words words = Namespaces(spec, grant);
  Append(words, FileSystem(spec, grant));
  for (const auto& [name, value] : spec.environment) Append(words, {"--setenv", name, value});
  words.emplace_back("--");
  Append(words, Program(spec, grant));
  return words;
}

Path InnerRoot(const JailSpec& spec) {
  if (spec.firecracker_jailer.empty()) return {};
  return Path(kChrootBase).relative_path() / Path(spec.argv.at(0)).filename() / kJailerId / "root";
}

}  // namespace bulkhead
